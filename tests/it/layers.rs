//! Holds the source to the map in `docs/architecture.md`.

use std::path::Path;

/// The modules in the order of the map's table.
fn layers() -> Vec<&'static str> {
    let map = include_str!("../../docs/architecture.md").split("\n## ").nth(1).unwrap();
    map.lines().filter_map(|row| row.strip_prefix("| `")?.split('`').next()).collect()
}

/// Each source file's module, path and text, without its tests.
fn sources() -> Vec<(String, String, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let files = glob::glob(&format!("{}/**/*.rs", glob::Pattern::escape(root.to_str().unwrap())))
        .unwrap()
        .flatten();
    let source = |file: std::path::PathBuf| {
        let path = file.strip_prefix(&root).unwrap().display().to_string();
        let text = std::fs::read_to_string(&file)
            .unwrap()
            .split("#[cfg(test)]\nmod tests {")
            .next()
            .unwrap()
            .to_owned();
        (path.split(['/', '.']).next().unwrap().to_owned(), path, text)
    };
    files
        .map(source)
        .filter(|(module, path, _)| !["lib", "main"].contains(&&**module) && !path.contains("test"))
        .collect()
}

#[test]
fn a_module_imports_only_from_those_above_it() {
    let layers = layers();
    let place = |module: &str| {
        layers
            .iter()
            .position(|it| *it == module)
            .unwrap_or_else(|| panic!("{module} is not on the map"))
    };
    for (module, path, text) in sources() {
        for rest in text.split("crate::").skip(1) {
            let names = match rest.strip_prefix('{') {
                Some(group) => group.split(';').next().unwrap().split(", ").collect(),
                None => vec![rest],
            };
            let imported = names
                .iter()
                .filter_map(|name| name.trim().split(|c: char| !c.is_ascii_lowercase()).next());
            for other in imported.filter(|name| layers.contains(name)) {
                assert!(place(other) <= place(&module), "{path} imports {other}");
            }
        }
    }
    assert!(layers.iter().all(|layer| sources().iter().any(|(module, ..)| module == layer)));
}

#[test]
fn the_pure_modules_touch_neither_the_system_nor_the_clock() {
    for (module, path, text) in sources()
        .iter()
        .filter(|(module, ..)| ["wire", "status", "plan", "schedule"].contains(&&**module))
    {
        for impurity in
            ["std::fs", "std::process", "std::env", "tokio::", "sqlx::", "now_millis", "::now()"]
        {
            assert!(!text.contains(impurity), "{path} of {module} uses {impurity}");
        }
    }
}
