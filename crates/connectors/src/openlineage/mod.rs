//! Reads OpenLineage's run events (`event`), adds up those of one run (`story`), and finds the partitions that its
//! outputs are (`outputs`).

mod event;
mod outputs;
mod story;

pub use self::event::RunEvent;
pub use self::outputs::{MatchedOutput, describe_unmatched, match_output};
pub use self::story::{Ending, Output, Story};
