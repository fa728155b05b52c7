//! Named axes, keys with lifetimes, and rows of keys from a command.

use crate::support::*;

const SALES: &str = "[defaults]
command = 'sh job.sh'
[assets.sales]
partitions = { every = 'day', start = 2024-01-01, end = 2024-01-03, keys = { region = ['eu', 'us'], product = ['tea', 'jam'] } }
check = ['sh', '-c', 'echo \"$1 $INFILL_KEY_PRODUCT\" >> told', '-', '{{ key_region }}']
[assets.regions]
partitions = { every = 'day', start = 2024-01-01, end = 2024-01-03, keys.region = ['eu', 'us'] }
depends_on = ['sales']
[assets.catalogue]
partitions.keys = { product = ['tea', 'jam'], region = ['eu', 'us'] }
depends_on = ['sales']
";

fn keys(project: &Project, arguments: &str) -> String {
    column(&project.json(&format!("partitions {arguments}")), "key").join(" ")
}

#[test]
fn rebuilding_one_product_of_a_region_makes_only_that_region_stale() {
    let project = Project::new(SALES);
    project.json("run *");
    project.unset("told");
    project.json("run sales -p 2024-01-01|eu|tea --all");
    assert_eq!(project.read("told"), "eu tea\n");
    assert_eq!(keys(&project, "regions --only stale"), "2024-01-01|eu");
    assert_eq!(keys(&project, "catalogue --only stale"), "tea|eu");
    let read = &project.json("why regions 2024-01-01|eu")["upstream"][0];
    assert_eq!((&read["count"], &read["reads"]), (&2.into(), &"by region".into()));

    // Both regions hold rows of a product that has gone.
    project.json("run *");
    project.edit("infill.toml", "['tea', 'jam']", "['tea']");
    assert_eq!(project.grids("regions catalogue"), "nnnn ##nn");
}

#[test]
fn values_are_selected_by_their_places_or_by_the_names_of_their_axes() {
    let project = Project::new(SALES);
    for (arguments, expected) in [
        ("sales -p 2024-01-02|eu|*", "2024-01-02|eu|tea 2024-01-02|eu|jam"),
        ("sales -p 2024-01-02|eu", "2024-01-02|eu|tea 2024-01-02|eu|jam"),
        ("sales -p 2024-01-02|Product~=~tea", "2024-01-02|eu|tea 2024-01-02|us|tea"),
        ("sales -p |product=j*|region=us", "2024-01-01|us|jam 2024-01-02|us|jam"),
        ("catalogue -p jam|us", "jam|us"),
        ("catalogue -p region=us", "tea|us jam|us"),
    ] {
        assert_eq!(keys(&project, arguments), expected, "{arguments}");
    }
    // An asset without the axis ignores that part.
    let planned = project.json("plan sales regions -p 2024-01-02|product=tea --upstream");
    assert_eq!(column(&planned["assets"], "partitions"), ["4", "2"]);

    for (selection, expected) in [
        ("|prodcut=tea", "no chosen asset has the axis `prodcut`; did you mean `product`?"),
        ("|tea", "a key is region|product, such as eu|tea"),
        ("|eu|tea|big", "no chosen asset has the key `eu|tea|big`"),
        ("eu|tea", "a key comes after a bar"),
    ] {
        assert_says(project.refuses(&format!("plan sales -p {selection}")), expected);
    }
}

#[test]
fn trading_the_places_of_two_axes_turns_nothing_falsely_green() {
    let routes = |axes: &str| {
        format!(
            "[defaults]\ncommand = 'true'\n[assets]\nroutes.partitions.keys = {{ {axes} }}
             departures = {{ partitions.keys.origin = ['a', 'b'], depends_on = ['routes'] }}"
        )
    };
    let project = Project::new(routes("origin = ['a', 'b'], destination = ['a', 'b']"));
    project.json("run *");
    project.write("infill.toml", routes("destination = ['a', 'b'], origin = ['a', 'b']"));
    assert_eq!(project.grids("routes departures"), "cccc nn");
}

#[test]
fn scans_and_sql_have_each_axis_by_itself() {
    let partitions = "[defaults]\npartitions = { every = 'day', start = 2024-01-01, end = 2024-01-02, keys = { region = ['eu', 'us'], product = ['tea', 'jam'] } }\n[assets]\n";
    let project = Project::new(format!(
        "{partitions}files.scan = 'in/{{{{ key_region }}}}/{{{{ key_product }}}}/{{{{ start_date }}}}'
         table = {{ sql = 'load.sql', database = 'shop.db' }}
         rows = {{ database = 'shop.db', scan.query = 'select * from sales' }}"
    ));
    project.write(
        "load.sql",
        "create table if not exists sales (day, region, product); insert into sales values (:start_date, :key_region, :key_product)",
    );
    project.set_all(&["in/eu/jam/2024-01-01", "shop.db"]);
    project.json("run table -p |us|tea");
    project.json("scan");
    assert_eq!(project.grids("files rows"), ".#.. ..#.");

    project.write(
        "infill.toml",
        format!("{partitions}files.scan = 'in/{{{{ key_region }}}}/{{{{ start_date }}}}'"),
    );
    assert_says(project.refuses("check"), "put {{ key_product }} in it");
}

const TENANTS: &str = "[defaults]
command = 'sh job.sh'
batch = 9
[assets.usage.partitions]
every = 'day'
start = 2024-01-01
end = 2024-01-05
keys_from = { command = 'cat tenants', columns = ['key', 'start', 'end'] }
[assets.total]
partitions = { every = 'day', start = 2024-01-01, end = 2024-01-05 }
depends_on = ['usage']
";

fn with_tenants(rows: &str) -> Project {
    let project = Project::new(TENANTS);
    project.write("tenants", rows);
    project
}

#[test]
fn a_key_is_not_planned_or_waited_for_outside_its_lifetime() {
    let project = with_tenants("old\t\t2024-01-03\nnew\t2024-01-04\nlater\t2030-01-01\n");
    assert_eq!(keys(&project, "usage"), "2024-01-01|old 2024-01-02|old 2024-01-04|new");
    assert_eq!(tally(&project.json("run *")), "succeeded: 7 succeeded");
    assert_says(project.refuses("plan usage -p 2024-01-01|new"), "and new exists from 2024-01-04");
    assert_eq!(
        project.run("keys").stdout,
        "usage\told\t\t2024-01-03\nusage\tnew\t2024-01-04\nusage\tlater\t2030-01-01\n"
    );

    // Only the days on which a tenant lived hold its rows.
    project.write("tenants", "new\t2024-01-04\n");
    project.json("keys --refresh");
    assert_eq!(project.grid("total"), "nn##");
}

#[test]
fn a_shorter_lifetime_makes_stale_what_read_rows_from_beyond_it() {
    let project = with_tenants("acme\nglobex\n");
    project.json("run usage");
    project.json("mark usage -p 2024-01-04|acme --as empty");
    project.json("run total");
    let refresh = |rows: &str| {
        project.write("tenants", rows);
        project.json("keys --refresh");
        project.grid("total")
    };
    assert_eq!(refresh("acme\t\t2024-01-03\nglobex\t\t2025-01-01\n"), "##n#");
    assert_says(
        project.json("why total 2024-01-03"),
        "outside what is now the lifetime of the key acme",
    );
    assert_eq!(refresh("acme\nglobex\n"), "####");

    project.json("launch usage --all");
    refresh("acme\t\t2024-01-03\nglobex\n");
    assert_eq!(project.work(3), "succeeded: 2 skipped, 6 succeeded");
}

#[test]
fn rows_of_keys_as_spreadsheets_save_them_read_like_clean_ones() {
    let project = with_tenants("old\t\t2024-01-13\nnew\t2024-01-14\t\n");
    let clean = project.run("keys").stdout;
    let refresh = |rows: &str| {
        project.write("tenants", rows);
        project.run("keys --refresh")
    };
    for saved in [
        "\u{FEFF}Key\tStart\tEnd\r\n\r\nold\t\t2024/01/13\r\n\t\t\r\nnew\t20240114\r\n",
        "Our tenants;;\nTenant;Joined;Left\nold;;13.01.2024\nnew;14.01.2024;31.12.9999\n",
        "\"old\",NULL,\"2024-01-13 00:00:00\"\n\"new\",1/14/2024,\\N\nnew,2024-01-14\n",
        "old||2024-01-13\nnew|2024-01-14|infinity\n",
    ] {
        let finished = refresh(saved);
        assert_eq!((finished.stdout, finished.stderr), (clean.clone(), String::new()), "{saved}");
    }
    for (saved, expected) in [
        ("key\tstart\tend\n\nold\t\t03/01/2024\n", "line 3: `03/01/2024` is ambiguous"),
        ("old\t2024-01-02\t2024-01-01\n", "line 1: `old` ends on 2024-01-01, before it starts"),
        ("old\t2024-01-01\nold\t2024-02-01\n", "line 2: `old` comes twice with other dates"),
        ("old\t\t\tgold\n", "line 1: it has 4 columns, and `columns` lists key, start, end"),
        (
            "key\tend\tstart\nold\t2024-01-03\n",
            "line 1 has the columns in the order key, end, start",
        ),
        ("key\tstart\tend\n", "it printed no keys"),
    ] {
        let finished = refresh(saved);
        assert_says(finished.stderr, expected);
        assert_eq!(finished.stdout, clean);
    }
}

#[test]
fn limits_count_the_product_of_the_axes_and_only_what_exists() {
    let values = |count: u32| format!("{:?}", Vec::from_iter(0..count));
    let asset =
        |partitions: String| Project::new(format!("[assets.a]\npartitions = {{ {partitions} }}"));
    let four_axes = asset(format!("keys = {{ a = {0}, b = {0}, c = {0}, d = {0} }}", values(1000)));
    assert_says(
        four_axes.refuses("check"),
        "has 1,000,000,000,000 combinations, and the limit is 100,000 keys",
    );

    let hourly =
        format!("every = 'hour', start = 2020-01-01, keys = {{ a = {0}, b = {0} }}", values(30));
    assert_says(asset(hourly.clone()).refuses("check"), "the limit is 10,000,000 per asset");
    assert_eq!(asset(hourly + ", keep = '10d'").json("status")[0]["total"], 900 * 240);
}
