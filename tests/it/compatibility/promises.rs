//! Works out what today's interface has lost of a release's.
//!
//! Comparing bare lines would not do: `--json` can vanish from one command while thirty others
//! still have the same line. So each listing is turned into a set of promises, each of which names
//! the command, type or route that it belongs to. A promise that today's set lacks is lost.
//!
//! A description promises only that it is there. Its words may be improved, which the snapshots
//! show. Names, types, defaults, possible values and the commands of examples must stay as they are.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

/// The folder that holds a folder of listings for each release.
pub const RELEASES: &str = "tests/data/releases";

/// A part of the interface that is written out as one file.
#[derive(Clone, Copy, Debug)]
pub enum Listing {
    /// The path and type of each field that a command prints, under a line `$ infill ...`.
    Json,
    /// The help of each command, under a line `$ infill ...`.
    Help,
    /// The whole path of each key of infill.toml.
    Configuration,
    OpenApi,
}

impl Listing {
    pub fn file_name(self) -> &'static str {
        match self {
            Self::Json => "json.txt",
            Self::Help => "help.txt",
            Self::Configuration => "configuration.txt",
            Self::OpenApi => "openapi.json",
        }
    }

    /// The promises that `released` makes and `today` does not.
    pub fn lost(self, released: &str, today: &str) -> Vec<String> {
        self.promises(released).difference(&self.promises(today)).cloned().collect()
    }

    fn promises(self, text: &str) -> BTreeSet<String> {
        let promises = match self {
            Self::Json => by_command(text, |line| vec![line.to_owned()]),
            Self::Help => by_command(&join_wrapped_descriptions(text), promises_of_help_line),
            Self::Configuration => text.lines().map(str::to_owned).collect(),
            Self::OpenApi => promises_of_json(&serde_json::from_str(text).unwrap(), ""),
        };
        promises.into_iter().collect()
    }
}

/// Puts the `$ infill ...` line that each line stands under before each of that line's promises.
fn by_command(text: &str, promises_of_line: fn(&str) -> Vec<String>) -> Vec<String> {
    let (mut command, mut promises) = ("", Vec::new());
    for line in text.lines().filter(|line| !line.is_empty()) {
        if line.starts_with("$ infill ") {
            command = line;
            promises.push(command.to_owned());
        } else {
            let of_line = promises_of_line(line).into_iter();
            promises.extend(of_line.map(|promise| format!("{command}: {promise}")));
        }
    }
    promises
}

/// Once any option has a long description, clap puts each description on lines of its own, ten
/// spaces in. This puts them back on their option's line.
fn join_wrapped_descriptions(help: &str) -> String {
    help.replace("\n\n          ", "  ").replace("\n          ", "  ")
}

fn promises_of_help_line(line: &str) -> Vec<String> {
    if let Some(usage) = line.strip_prefix("Usage: ") {
        // Word by word, so that an argument can be added at the end.
        let words = (1..).zip(usage.split(' '));
        words.map(|(place, word)| format!("word {place} of its usage is {word}")).collect()
    } else if line.starts_with(' ') {
        promises_of_help_entry(line.trim())
    } else if line.ends_with(':') {
        // A heading, such as `Options:`, promises nothing that its entries do not.
        Vec::new()
    } else {
        vec!["it is described".to_owned()]
    }
}

/// An entry is a subcommand, an argument, an option or an example. Its description follows after
/// two or more spaces, as in `-p, --partitions <SEL>  A selection [default: all]`.
fn promises_of_help_entry(entry: &str) -> Vec<String> {
    static NOTE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\[(default|env|possible values): ([^\]]*)\]").unwrap());
    let (term, description) = entry.split_once("  ").unwrap_or((entry, ""));
    let (name, mut promises) = match term.split_once(", --") {
        Some((short, long)) => {
            (format!("--{long}"), vec![format!("{short} is short for --{long}")])
        }
        None => (term.to_owned(), Vec::new()),
    };
    for (_, [kind, values]) in NOTE.captures_iter(description).map(|note| note.extract()) {
        promises.extend(values.split(", ").map(|value| format!("{name} has [{kind}: {value}]")));
    }
    if !NOTE.replace_all(description, "").trim().is_empty() {
        promises.push(format!("{name} is described"));
    }
    promises.push(name);
    promises
}

/// Everything in a part of the OpenAPI document, each with its whole path. An item of a list is
/// known by its name or its value and not by its place, so that a list can grow anywhere.
fn promises_of_json(value: &Value, path: &str) -> Vec<String> {
    match value {
        Value::Object(fields) => promises_of_object(fields, path),
        Value::Array(items) => {
            let of_item = |item: &Value| {
                let name = item["name"].as_str().unwrap_or_default();
                promises_of_json(item, &format!("{path}[{name}]"))
            };
            items.iter().flat_map(of_item).chain([path.to_owned()]).collect()
        }
        scalar => vec![format!("{path} = {scalar}")],
    }
}

fn promises_of_object(fields: &Map<String, Value>, path: &str) -> Vec<String> {
    let mut promises = vec![path.to_owned()];
    for (name, field) in fields {
        match (name.as_str(), field) {
            ("description" | "summary", Value::String(_)) => {
                let variant = fields.get("const").map(|value| format!(" of {value}"));
                promises.push(format!("{path} has a {name}{}", variant.unwrap_or_default()));
            }
            // A doc comment on a variant moves it from its type's `enum` to a `const` in a `oneOf`.
            // Both spellings allow the same values, so they make the same promises.
            ("oneOf", Value::Array(variants)) => {
                promises
                    .extend(variants.iter().flat_map(|variant| promises_of_json(variant, path)));
            }
            ("enum", Value::Array(values)) => {
                promises.extend(values.iter().map(|value| format!("{path} may be {value}")));
            }
            ("const", value) => promises.push(format!("{path} may be {value}")),
            _ => promises.extend(promises_of_json(field, &format!("{path}.{name}"))),
        }
    }
    promises
}

/// These damage the real listings of 0.1.0, to show that the check can fail.
mod tests {
    use serde_json::json;

    use super::*;
    use crate::support::{assert_says, in_repository};

    fn released(listing: Listing) -> String {
        let path = in_repository(RELEASES).join("0.1.0").join(listing.file_name());
        std::fs::read_to_string(path).unwrap()
    }

    /// What is lost if the first `from` of each edit becomes its `to`.
    fn lost_by_editing(listing: Listing, edits: &[(&str, &str)]) -> Vec<String> {
        let mut today = released(listing);
        for (from, to) in edits {
            assert_says(&today, from);
            today = today.replacen(from, to, 1);
        }
        listing.lost(&released(listing), &today)
    }

    fn lost_by_editing_openapi(edit: impl FnOnce(&mut Value)) -> Vec<String> {
        let released = released(Listing::OpenApi);
        let mut today = serde_json::from_str(&released).unwrap();
        edit(&mut today);
        Listing::OpenApi.lost(&released, &today.to_string())
    }

    #[test]
    fn the_loss_of_any_one_line_of_the_json_help_or_keys_is_noticed() {
        for listing in [Listing::Json, Listing::Help, Listing::Configuration] {
            // One command at a time, since the whole listing once for each line would be slow.
            for section in released(listing).replace("\n$ ", "\n\0$ ").split('\0') {
                let lines: Vec<&str> = section.lines().collect();
                let is_content = |line: &str| !line.is_empty() && !line.ends_with(':');
                for removed in lines.iter().filter(|line| is_content(line)) {
                    let rest: Vec<&str> =
                        lines.iter().filter(|line| *line != removed).copied().collect();
                    assert_ne!(listing.lost(section, &rest.join("\n")), [""; 0], "{removed}");
                }
            }
        }
    }

    #[test]
    fn a_field_that_moves_to_another_command_is_lost() {
        let moved = [
            (".project: string\n", ""),
            ("$ infill gc --json\n", "$ infill gc --json\n.project: string\n"),
        ];
        assert_eq!(
            lost_by_editing(Listing::Json, &moved),
            ["$ infill check --json: .project: string"]
        );
    }

    #[test]
    fn an_option_that_moves_to_another_command_or_changes_its_default_is_lost() {
        let option = "      --csv                  Print it as CSV\n";
        let usage = "Usage: infill gc [OPTIONS]\n";
        assert_eq!(
            lost_by_editing(Listing::Help, &[(option, ""), (usage, &format!("{usage}{option}"))]),
            ["$ infill activity --help: --csv", "$ infill activity --help: --csv is described"]
        );
        assert_eq!(
            lost_by_editing(Listing::Help, &[("[default: 30d]", "[default: 7d]")]),
            ["$ infill gc --help: --older-than <DURATION> has [default: 30d]"]
        );
    }

    #[test]
    fn a_property_that_moves_to_another_type_or_a_parameter_to_another_route_is_lost() {
        let lost = lost_by_editing_openapi(|document| {
            let types = &mut document["components"]["schemas"];
            let properties = types["AssetDefinition"]["properties"].as_object_mut().unwrap();
            types["Problem"]["properties"]["version"] = properties.remove("version").unwrap();
        });
        let property = ".components.schemas.AssetDefinition.properties.version";
        assert_eq!(lost, [property.to_owned(), format!(r#"{property}.type = "string""#)]);

        let lost = lost_by_editing_openapi(|document| {
            let routes = &mut document["paths"];
            let moved =
                routes["/api/v1/backfills"]["get"]["parameters"].as_array_mut().unwrap().pop();
            routes["/api/v1/assets"]["get"]["parameters"].as_array_mut().unwrap().extend(moved);
        });
        assert_eq!(lost[0], ".paths./api/v1/backfills.get.parameters[state]");
    }

    #[test]
    fn a_value_of_an_enum_or_a_description_that_leaves_the_openapi_document_is_lost() {
        let lost = lost_by_editing(Listing::OpenApi, &[(r#""left_stale""#, r#""outdated""#)]);
        assert_says(lost.concat(), r#"may be "left_stale""#);
        let description = r#""description": "What the configuration says of an asset.","#;
        assert_eq!(
            lost_by_editing(Listing::OpenApi, &[(description, "")]),
            [".components.schemas.AssetDefinition has a description"]
        );
    }

    #[test]
    fn additions_and_new_wording_lose_nothing() {
        let help = [
            ("      --csv                  Print it as CSV\n", "  -c, --csv\n          As CSV\n"),
            ("Usage: infill gc [OPTIONS]", "Usage: infill gc [OPTIONS] [ASSETS]..."),
            ("text, json]", "text, logfmt, json]"),
        ];
        assert_eq!(lost_by_editing(Listing::Help, &help), [""; 0]);
        let json = [(".project: string\n", ".owner: string\n.project: string\n")];
        assert_eq!(lost_by_editing(Listing::Json, &json), [""; 0]);
        let lost = lost_by_editing_openapi(|document| {
            let route = &mut document["paths"]["/api/v1/backfills"]["get"];
            route["summary"] = json!("Other words");
            route["parameters"].as_array_mut().unwrap().insert(0, json!({ "name": "owner" }));
        });
        assert_eq!(lost, [""; 0]);
    }
}
