"""Switches by trace and CPU, over any number of traces. The argument is a path or a glob."""

import sys

from pyspark.sql import SparkSession

import kestrace.spark

spark = SparkSession.builder.config("spark.ui.enabled", "false").getOrCreate()
kestrace.spark.register(spark)
switches = spark.read.format("kestrace").option("event", "sched_switch").load(sys.argv[1])
for row in sorted(switches.groupBy("source", "cpu").count().collect()):
    print(*row)
