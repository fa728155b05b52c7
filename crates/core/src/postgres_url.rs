//! Makes a `postgres://` URL mean to infill's driver what it means to `psql`, or refuses it.
//!
//! The driver reads most of libpq's options, but reads a few in a weaker way without a word. Both the
//! store and a user's own `database` go through here first.

/// A URL for the driver, and what it has to be told besides.
#[derive(Debug, PartialEq)]
pub struct DriverUrl {
    pub url: String,
    /// The driver would take `sslrootcert=system` for a file, and must be given no file instead.
    pub trusts_only_system_roots: bool,
}

/// `variable` looks up the environment, where libpq finds what the URL leaves out. An error is the end
/// of a sentence about the URL, and never quotes it, since it may hold a password.
pub fn for_driver(
    url: &str,
    variable: impl Fn(&str) -> Option<String>,
) -> Result<DriverUrl, &'static str> {
    let (address, query) = url.split_once('?').unwrap_or((url, ""));
    let option = |names: &[&str], variable_name: &str| {
        let mut pairs = query.split('&').filter_map(|pair| pair.split_once('='));
        let written = pairs.rfind(|(name, _)| names.contains(name));
        let value = written.map(|(_, value)| value.to_owned()).or_else(|| variable(variable_name));
        value.unwrap_or_default().to_lowercase()
    };
    let authority = address.split('/').nth(2).unwrap_or_default();
    let hosts = match authority.rsplit('@').next() {
        Some("") | None => option(&["host"], "PGHOST"),
        Some(hosts) => hosts.to_owned(),
    };
    if hosts.contains(',') || hosts.contains("%2c") {
        return Err(
            "names several hosts, and infill connects to only one; give an address that follows the primary",
        );
    }
    let root_certificate = option(&["sslrootcert", "ssl-root-cert", "ssl-ca"], "PGSSLROOTCERT");
    let stronger_mode = match (&*option(&["sslmode", "ssl-mode"], "PGSSLMODE"), &*root_certificate)
    {
        ("" | "verify-full", "system") => Some("verify-full"),
        (_, "system") => {
            return Err(
                "has sslrootcert=system, which checks nothing under a weaker mode; add sslmode=verify-full",
            );
        }
        ("require", file) if !file.is_empty() => Some("verify-ca"),
        // With `allow` the driver would never use TLS, even with a server that insists on it.
        ("allow", _) => Some("prefer"),
        _ => None,
    };
    let separator = if url.contains('?') { '&' } else { '?' };
    Ok(DriverUrl {
        url: stronger_mode
            .map_or_else(|| url.to_owned(), |mode| format!("{url}{separator}sslmode={mode}")),
        trusts_only_system_roots: root_certificate == "system",
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_driver_would_weaken_is_restored_or_refused() {
        let added = |url: &str, environment: &[(&str, &str)]| {
            let variable = |name: &str| {
                environment
                    .iter()
                    .find(|(known, _)| *known == name)
                    .map(|(_, value)| value.to_string())
            };
            for_driver(url, variable).map(|driver| driver.url[url.len()..].to_owned())
        };
        for (url, environment, expected) in [
            ("postgres://u:a,b@h/d?sslmode=require", &[][..], ""),
            ("postgres://h/d?sslmode=require&sslrootcert=ca.pem", &[], "&sslmode=verify-ca"),
            (
                "postgres://h/d?sslmode=require",
                &[("PGSSLROOTCERT", "ca.pem")],
                "&sslmode=verify-ca",
            ),
            ("postgres://h/d", &[("PGSSLROOTCERT", "system")], "?sslmode=verify-full"),
            ("postgres://h/d?sslmode=disable", &[("PGSSLMODE", "allow")], ""),
            ("postgres://h/d?sslmode=allow", &[], "&sslmode=prefer"),
        ] {
            assert_eq!(added(url, environment).as_deref(), Ok(expected), "{url}");
        }
        for (url, expected) in [
            ("postgres://u@one:5432,two:5433/d", "several hosts"),
            ("postgres:///d?host=one%2Ctwo", "several hosts"),
            ("postgres://h/d?sslrootcert=system&sslmode=require", "add sslmode=verify-full"),
        ] {
            assert!(added(url, &[]).unwrap_err().contains(expected), "{url}");
        }
    }
}
