//! The inspector's Backfill tab, which previews the plan for the selection and launches it.
//!
//! Its button posts the form with the digest of the plan on show, so that a plan which has since
//! changed is shown again instead of being launched. It is the dashboard's only way to launch.

mod actions;
mod data;
mod form;
#[cfg(feature = "ssr")]
pub mod loader;
mod options;
mod view;

pub use self::actions::Launch;
pub use self::data::{LastLaunch, PlanData};
pub use self::form::LaunchForm;
pub use self::options::is_option_or_param;
pub use self::view::{BackfillTab, Launched};
