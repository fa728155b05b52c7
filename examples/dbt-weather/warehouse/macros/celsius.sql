{% macro celsius(fahrenheit) -%}
round(({{ fahrenheit }} - 32) / 1.8, 1)
{%- endmacro %}
