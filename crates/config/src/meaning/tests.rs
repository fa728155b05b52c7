//! Pairs of texts that must, or must not, have the same meaning.

use super::{SqlDialect, TemplateMeaning, hash_sql};

fn model_hash(text: &str) -> String {
    let meaning =
        TemplateMeaning::of(text, &SqlDialect::of_adapter("duckdb"), &["tags", "lookback"]);
    meaning.mentions.iter().fold(meaning.hash.clone(), |hash, name| format!("{hash} {name}"))
}

#[test]
fn comments_and_layout_leave_sql_as_it_was() {
    let plain = "insert into t select a, sum(b) from s where d >= :start_date and c = 'x  y';";
    let reformatted = "-- It's the café's total.\ninsert  into t\n  select\n\ta , /* all */ sum( b )\n\
                       from s\nwhere d>=:start_date -- --+--\n  and c='x  y'\n;\n";
    for dialect in [SqlDialect::postgres(), SqlDialect::unknown()] {
        assert_eq!(hash_sql(plain, &dialect), hash_sql(reformatted, &dialect));
    }
}

#[test]
fn strings_hints_and_whatever_is_in_doubt_count() {
    let in_any_dialect = [
        ("select 'a b'", "select 'a  b'"),
        ("select 'a -- b'", "select 'a -- c'"),
        ("select \"a /* b */\"", "select \"a /* c */\""),
        ("select $$a -- b$$", "select $$a -- c$$"),
        ("select a b", "select ab"),
        ("select 1 - -2", "select 1 --2"),
        ("select 1 -- a\n + 2", "select 1 -- a + 2"),
        ("select 1.0", "select 1.00"),
        ("select /*+ SeqScan(t) */ 1", "select /*+ IndexScan(t) */ 1"),
        ("select --+ FULL(t)\n1", "select --+ INDEX(t)\n1"),
        ("select 1 /*! + 1 */", "select 1 /*! + 2 */"),
        ("select /* /* */ 1 /* */ */ 3", "select /* /* */ 2 /* */ */ 3"),
        ("select E'\\' -- a'", "select E'\\' -- b'"),
        ("select 'never ends  ", "select 'never ends "),
    ];
    let in_an_unknown_dialect = [
        ("select 'it\\'s -- a\n', '\\''", "select 'it\\'s -- b\n', '\\''"),
        ("# it's\nselect 'a b' # it's", "# it's\nselect 'a  b' # it's"),
        ("copy t from STDIN;\na b\n", "copy t from STDIN;\na\tb\n"),
    ];
    let cases = (in_any_dialect.iter().map(|pair| (pair, SqlDialect::postgres()))).chain(
        in_any_dialect
            .iter()
            .chain(&in_an_unknown_dialect)
            .map(|pair| (pair, SqlDialect::unknown())),
    );
    for ((before, after), dialect) in cases {
        assert_ne!(hash_sql(before, &dialect), hash_sql(after, &dialect), "{before}");
    }
}

#[test]
fn an_adapter_reads_strings_and_comments_by_its_own_rules() {
    let bigquery = SqlDialect::of_adapter("bigquery");
    assert_eq!(hash_sql("select 1 # it's one", &bigquery), hash_sql("select 1", &bigquery));
    assert_ne!(
        hash_sql("select 'a\\' -- b'", &bigquery),
        hash_sql("select 'a\\' -- c'", &bigquery)
    );
}

#[test]
fn comments_layout_and_cosmetic_settings_leave_a_model_as_it_was() {
    let pairs = [
        ("select {{ a+1 }}", "{# It's a note. #}\nselect\n  {{ a + 1 }} -- one more\n"),
        ("select 1 from {{ref('a')}}", "select 1\nfrom {{ ref(\"a\") }}"),
        ("{{ config(a=1, b=[2]) }} x", "{{\n config(b=[2,], tags=['t'], a=1, lookback=3,)\n}}\nx"),
        ("x", "{{ config(tags=['t', 'u']) }}\nx"),
        (
            "sum({% if a %}1{% else %}2{% endif %})",
            "sum(\n{% if a %} 1\n{% else %} 2\n{% endif %}\n)",
        ),
        (
            "{% macro m(x) %}({{ x }}){% endmacro %}",
            "{% macro m(x) -%}\n{#- doc -#}\n( {{x}} )\n{%- endmacro %}",
        ),
    ];
    for (before, after) in pairs {
        assert_eq!(model_hash(before), model_hash(after), "{before}");
    }
}

#[test]
fn whatever_can_change_the_rendered_sql_of_a_model_counts() {
    let pairs = [
        ("{{ config(unique_key='a') }} x", "{{ config(unique_key='b') }} x"),
        ("{{ config(a=1) ~ f(tags=1) }}", "{{ config(a=1) ~ f(tags=2) }}"),
        ("{{ f('a b') }}", "{{ f('a  b') }}"),
        ("{{ f('a', 'b') }}", "{{ f(\"a' , 'b\") }}"),
        ("{{ x in ('a',) }}", "{{ x in ('a') }}"),
        ("select '{{ a }} b'", "select '{{ a }}  b'"),
        ("select '{% if a %}b{% endif %}'", "select '{% if a %} b{% endif %}'"),
        ("select t_{{ a }}", "select t_ {{ a }}"),
        ("select t{% if a %}_net{% endif %}", "select t {% if a %}_net{% endif %}"),
        ("select a {{- b }}", "select a {{ b }}"),
        ("-- {% set a = 1 %}\nselect {{ a }}", "-- {% set a = 2 %}\nselect {{ a }}"),
        ("{% if a %}--{% endif %} and x > 1\n", "{% if a %}--{% endif %} and x > 2\n"),
        ("{% set s %}a b{% endset %} '{{ s }}'", "{% set s %}a  b{% endset %} '{{ s }}'"),
        ("{{ ref('a') }} join {{ ref('b') }}", "{{ ref('b') }} join {{ ref('a') }}"),
        ("{{ source('s', 'a') }}", "{{ source('t', 'a') }}"),
        ("{{ ref('a', v=1) }}", "{{ ref('a', v=2) }}"),
        ("{{ a", "{{  a"),
    ];
    for (before, after) in pairs {
        assert_ne!(model_hash(before), model_hash(after), "{before}");
    }
}

/// If this fails after an upgrade of a tokenizer, that upgrade would make users' partitions stale.
#[test]
fn hashes_are_the_ones_that_stores_hold() {
    let sql =
        "select a.b::int, -1.5e3, x->>'k', \"q\" || $t$s$t$ from t where c <> :key and d >= 2;";
    let model = "{{ config(a=[1]) }}select {{ m('x') | trim }} from {{ ref('r') }} {% if a != 1.5 %}as t{% endif %}";
    assert_eq!(
        [
            hash_sql(sql, &SqlDialect::postgres()),
            hash_sql(sql, &SqlDialect::unknown()),
            model_hash(model)
        ],
        [
            "839177cb153dcaf8474aa33e2f229d20",
            "839177cb153dcaf8474aa33e2f229d20",
            "0b6c239eb43d573687c6309fbc5ab6b4 r"
        ]
    );
}
