/* Numbers from Perfetto's protos/perfetto/trace, for both its reader and the export to it. */
#ifndef KT_MODEL_PERFETTO_FIELDS_H
#define KT_MODEL_PERFETTO_FIELDS_H

/* A TracePacket's fields. */
enum {
    KT_PACKET_BUNDLE = 1,
    KT_PACKET_PROCESS_TREE,
    KT_PACKET_UID,
    KT_PACKET_CLOCK_SNAPSHOT = 6,
    KT_PACKET_TIME = 8,
    KT_PACKET_SEQUENCE = 10,
    KT_PACKET_TRACK_EVENT,
    KT_PACKET_INTERNED,
    KT_PACKET_FLAGS,
    KT_PACKET_CONFIG = 33,
    KT_PACKET_FTRACE_STATS,
    KT_PACKET_TRACE_STATS,
    KT_PACKET_SYNC_MARKER,
    KT_PACKET_ANDROID_LOG = 39,
    KT_PACKET_OLD_CLEARS_STATE = 41,
    KT_PACKET_FOLLOWS_LOSS,
    KT_PACKET_PROCESS,
    KT_PACKET_THREAD,
    KT_PACKET_SYSTEM_INFO,
    KT_PACKET_DEFLATED = 50,
    KT_PACKET_CLOCK = 58,
    KT_PACKET_DEFAULTS,
    KT_PACKET_TRACK,
    KT_PACKET_SAMPLE = 66,
    KT_PACKET_SERVICE_EVENT = 69,
    KT_PACKET_UUID = 89,
    KT_PACKET_MACHINE = 98,
    KT_PACKET_ZSTD = 133,
};
enum { KT_CLEARS_STATE = 1, KT_NEEDS_STATE = 2 };

/* An FtraceEventBundle's fields. */
enum {
    KT_BUNDLE_CPU = 1,
    KT_BUNDLE_EVENT,
    KT_BUNDLE_LOST,
    KT_BUNDLE_COMPACT,
    KT_BUNDLE_CLOCK,
    KT_BUNDLE_CLOCK_TIME,
    KT_BUNDLE_BOOT_TIME,
    KT_BUNDLE_ERROR,
    KT_BUNDLE_LAST_READ,
    KT_BUNDLE_PREVIOUS_END,
    KT_BUNDLE_DESCRIPTOR,
    /* Ours, from the range that Perfetto leaves unused. */
    KT_BUNDLE_LOST_COUNT = 900,
};

/* An FtraceEvent's fields. All but the first three are types of event. */
enum {
    KT_EVENT_TIME = 1,
    KT_EVENT_PID = 2,
    KT_EVENT_FLAGS = 5,
    KT_EVENT_PRINT = 3,
    KT_EVENT_SWITCH = 4,
    KT_EVENT_WAKING = 20,
    KT_EVENT_NEW_TASK = 235,
    KT_EVENT_RENAME = 236,
    KT_EVENT_GENERIC = 327,
    KT_EVENT_SET_PRIORITY = 353,
    /* From here on, the recorder hands out the numbers. */
    KT_EVENT_BUILT_IN_LIMIT = 1024,
};

#endif
