//! Reads commands and templates.
//!
//! A command is a string, which a shell runs, or an array of a program and its arguments. Neither
//! `${VAR}` nor a template is ever expanded into shell code, where a value could run as a command.

use infill_core::catalog::template::{RUN_VARIABLES, check_template, is_template};
use infill_core::catalog::{Command, TemplateScope};
use infill_wire::Result;

use super::document::Setting;

/// Reads a command in which templates are not expanded, such as `keys_from`.
pub fn read_command(setting: Setting) -> Result<Command> {
    read_command_with(setting, Setting::private_text)
}

/// Reads a command, passing each word that is not shell code through `read`.
fn read_command_with<'a>(
    setting: Setting<'a>,
    read: fn(&Setting<'a>) -> Result<String>,
) -> Result<Command> {
    let is_shell = !setting.is_array();
    let mut words = setting.items().iter().map(Setting::as_written).collect::<Result<Vec<_>>>()?;
    if words.first().is_none_or(|program| program.trim().is_empty()) {
        return Err(setting
            .error("is empty; write a shell command, or an array of a program and its arguments"));
    }
    if is_shell {
        words.splice(0..0, ["sh".to_owned(), "-c".to_owned()]);
    }
    words.iter().for_each(|word| setting.file.secrets.learn_url_passwords(word));
    let mut command =
        Command { words_as_written: words.clone(), words, is_shell, place: setting.place() };
    // A shell reads `${VAR}` itself, and must never be handed a value as code.
    let script = command.shell_script().map(str::to_owned);
    for (word, item) in command.words.iter_mut().zip(setting.items()) {
        if !is_shell && script.as_ref() != Some(word) {
            *word = read(&item)?;
        }
    }
    Ok(command)
}

/// Reads a command in whose arguments each run expands templates. A template in a shell string gets
/// a warning, and one in the script of an array such as `["sh", "-c", ...]` is an error.
pub fn read_templated_command(
    setting: Setting,
    scope: TemplateScope,
    warnings: &mut Vec<String>,
) -> Result<Command> {
    let command = read_command_with(setting, Setting::template)?;
    if command.is_shell {
        let text = command.words[2].replace(' ', "");
        if let Some(name) =
            RUN_VARIABLES.iter().find(|name| text.contains(&format!("{{{{{name}}}}}")))
        {
            let variable = name.to_uppercase();
            warnings.push(format!(
                "{}: templates are not expanded in a shell string; write \"$INFILL_{variable}\" \
                 instead, or make the command an array",
                command.place
            ));
        }
    } else if command.shell_script().is_some_and(is_template) {
        return Err(setting.error(
            "would expand a template into shell code; use the INFILL_* variables there, or pass the \
             value as a further argument",
        ));
    } else {
        setting.locate_error(
            command.words.iter().try_for_each(|word| check_template(word, scope, &[])),
        )?;
    }
    Ok(command)
}

/// Reads a template that may use a run's variables, its parameters and `extra_variables`.
pub fn read_template(
    setting: Setting,
    scope: TemplateScope,
    extra_variables: &[&str],
) -> Result<String> {
    let template = setting.template()?;
    setting.locate_error(check_template(&template, scope, extra_variables))?;
    Ok(template)
}
