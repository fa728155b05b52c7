name: weather
profile: weather
flags:
  send_anonymous_usage_stats: false
vars:
  strongest_wind_mph: 200
