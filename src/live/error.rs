//! The error that every server function returns.

use infill_wire::{Error, ErrorKind};
use leptos::server_fn::codec::JsonEncoding;
use leptos::server_fn::error::{FromServerFnError, ServerFnErrorErr};
use serde::{Deserialize, Serialize};

/// Why a page has no data, or why an action was not carried out.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum PageError {
    #[error(transparent)]
    Refused(#[from] Error),
    #[error("The server cannot be reached. Check that `infill serve` is running.")]
    Unreachable,
}

impl PageError {
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Refused(error) => error.kind,
            Self::Unreachable => ErrorKind::System,
        }
    }

    /// Gives the response that the server is making this error's HTTP status. In the browser it
    /// does nothing.
    pub fn set_response_status(&self) {
        #[cfg(feature = "ssr")]
        crate::host::set_status(self.kind());
    }
}

impl FromServerFnError for PageError {
    type Encoder = JsonEncoding;

    fn from_server_fn_error(error: ServerFnErrorErr) -> Self {
        match error {
            ServerFnErrorErr::Request(_) => Self::Unreachable,
            // A typed field of a form words its own error, which is shown as it is.
            ServerFnErrorErr::Args(message) | ServerFnErrorErr::MissingArg(message) => {
                let error = Self::from(Error::invalid(message));
                error.set_response_status();
                error
            }
            _ => Error::system(error.to_string()).into(),
        }
    }
}
