viewer_sources += files(
  'analysis_routes.c',
  'chart_routes.c',
  'cut.c',
  'event_routes.c',
  'request.c',
  'routes.c',
  'viewer.c',
  'wakeup_routes.c',
)
cli_sources += viewer_sources + files('http.c')
