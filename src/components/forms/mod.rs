//! Forms. Every action is the target of a real HTML form, so it works without JavaScript and before
//! the bundle has loaded. Once it has, the same fields are posted without leaving the page.
//!
//! An action is a server function that returns an [`ActionOutcome`]. Its arguments are named like
//! the form's fields, and a form that lacks a required one is refused before the action runs.

mod action;
mod fields;
mod inputs;

pub use self::action::ActionButton;
pub use self::action::ActionOutcome;
pub use self::action::FormAction;
pub use self::action::PostForm;
pub use self::action::PostMenu;
pub use self::action::form_fields;
pub use self::action::submitted_fields;
pub use self::fields::BackfillIdField;
pub use self::fields::Checkbox;
pub use self::fields::LimitsForm;
pub use self::fields::NumberField;
pub use self::fields::Parsed;
pub use self::inputs::CheckboxInput;
pub use self::inputs::Hidden;
pub use self::inputs::RestOfAddress;
pub use self::inputs::TextBox;
pub use self::inputs::TextField;
