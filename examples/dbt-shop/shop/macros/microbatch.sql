{# dbt-postgres merges a batch, which keeps the rows that its query no longer gives. This replaces it. #}
{% macro postgres__get_incremental_microbatch_sql(arguments) %}
  {% set time = config.get('event_time') %}
  {% set columns = get_quoted_csv(arguments.dest_columns | map(attribute='name')) %}
  delete from {{ arguments.target_relation }}
  where {{ time }} >= '{{ model.batch.event_time_start }}' and {{ time }} < '{{ model.batch.event_time_end }}';
  insert into {{ arguments.target_relation }} ({{ columns }})
  select {{ columns }} from {{ arguments.temp_relation }}
{% endmacro %}
