viewer_sources = files(
  'chart/build.c',
  'chart/captions.c',
  'chart/density.c',
  'chart/events.c',
  'chart/gaps.c',
  'chart/lists.c',
  'chart/query.c',
  'chart/sheet.c',
  'chart/spans.c',
  'chart/tile_file.c',
  'serve/analysis_routes.c',
  'serve/chart_routes.c',
  'serve/cut.c',
  'serve/event_routes.c',
  'serve/list_routes.c',
  'serve/request.c',
  'serve/routes.c',
  'serve/viewer.c',
  'serve/wakeup_routes.c',
)

cli_sources += viewer_sources + files('serve/http.c', 'serve/page.c')
