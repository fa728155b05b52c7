//! Commands and templates as they are written.

use infill_core::catalog::template::{VARIABLES, check_template, is_template};
use infill_core::catalog::{Command, Params};
use infill_wire::Result;

use super::document::Node;

/// For one in which no template is expanded.
pub fn read_command(node: Node) -> Result<Command> {
    read_words(node, Node::private_text)
}

fn read_words<'a>(node: Node<'a>, read: fn(&Node<'a>) -> Result<String>) -> Result<Command> {
    let is_shell = !node.is_array();
    let mut words = node.items().iter().map(Node::written).collect::<Result<Vec<_>>>()?;
    if words.first().is_none_or(|program| program.trim().is_empty()) {
        return Err(node
            .error("is empty; write a shell command, or an array of a program and its arguments"));
    }
    if is_shell {
        words.splice(0..0, ["sh".to_owned(), "-c".to_owned()]);
    }
    words.iter().for_each(|word| node.source.secrets.learn_url_passwords(word));
    let mut command = Command { written: words.clone(), words, is_shell, place: node.place() };
    // A shell reads `${VAR}` itself, and must never be handed a value as code.
    let script = command.script().map(str::to_owned);
    for (word, item) in command.words.iter_mut().zip(node.items()) {
        if !is_shell && script.as_ref() != Some(word) {
            *word = read(&item)?;
        }
    }
    Ok(command)
}

pub fn read_templated(node: Node, params: &Params, warnings: &mut Vec<String>) -> Result<Command> {
    let command = read_words(node, Node::template)?;
    if command.is_shell {
        let text = command.words[2].replace(' ', "");
        if let Some(name) = VARIABLES.iter().find(|name| text.contains(&format!("{{{{{name}}}}}")))
        {
            let variable = name.to_uppercase();
            warnings.push(format!(
                "{}: templates are not expanded in a shell string; write \"$INFILL_{variable}\" \
                 instead, or make the command an array",
                command.place
            ));
        }
    } else if command.script().is_some_and(is_template) {
        return Err(node.error(
            "would expand a template into shell code; use the INFILL_* variables there, or pass the \
             value as a further argument",
        ));
    } else {
        node.located(command.words.iter().try_for_each(|word| check_template(word, params, &[])))?;
    }
    Ok(command)
}

pub fn read_template(node: Node, params: &Params, further: &[&str]) -> Result<String> {
    let template = node.template()?;
    node.located(check_template(&template, params, further))?;
    Ok(template)
}
