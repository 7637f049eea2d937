cli_sources += files(
  'analysis_routes.c',
  'chart_routes.c',
  'cut.c',
  'event_routes.c',
  'http.c',
  'request.c',
  'routes.c',
  'viewer.c',
  'wakeup_routes.c',
)
