//! Reads the warnings that Kubernetes records about a Job and its Pod.
//!
//! When a Pod is refused, or a volume cannot be mounted, no status says so. Kubernetes just tries again for
//! ever, and only an event tells why.

use serde_json::Value;

/// A warning, as it goes in the run's log.
pub struct Warning {
    pub text: String,
    /// Trying again cannot help until a person changes something.
    pub is_permanent: bool,
}

impl Warning {
    pub fn of(event: &Value) -> Self {
        let [reason, message] =
            ["reason", "message"].map(|field| event[field].as_str().unwrap_or_default());
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| message.contains(phrase));
        let is_permanent = match reason {
            "FailedCreate" if says(&["exceeded quota"]) => is_too_large_for_empty_quota(message),
            "FailedCreate" => {
                says(&["is forbidden", "is invalid", "denied the request", "denied request"])
                    && !says(&["status unknown for quota", "not yet ready"])
            }
            "FailedMount" => {
                (says(&[": secret \"", ": configmap \""]) && says(&["not found"]))
                    || says(&["references non-existent"])
            }
            _ => false,
        };
        Self { text: format!("{reason}: {message}"), is_permanent }
    }
}

/// A full quota has room again when other Pods end, unless it is exceeded with none of it in use. The
/// message ends like `used: pods=0,cpu=0, limited: pods=0,cpu=1`.
fn is_too_large_for_empty_quota(message: &str) -> bool {
    let used = message.split_once("used: ").and_then(|(_, rest)| rest.split_once(", limited: "));
    used.is_some_and(|(used, _)| used.split(',').any(|amount| amount.ends_with("=0")))
}
