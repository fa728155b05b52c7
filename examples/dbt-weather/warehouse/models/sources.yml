sources:
  - name: raw
    tables:
      - name: readings
        description: Hourly observations at New York's three airports
        meta:
          external_location: "read_csv('../../weather/readings.csv')"
