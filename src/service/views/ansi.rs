//! Turns a terminal's colour codes into classes, and drops its other control codes.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};

/// These bound a line's share of the page. The download has all of it.
const MOST_CHARACTERS: usize = 2000;
const MOST_PIECES: usize = 40;

/// Keeps the style from one line to the next, as a terminal does.
#[derive(Default)]
pub struct Painter {
    colour: Option<u16>,
    is_bold: bool,
    pieces: Vec<(String, String)>,
    has_new_style: bool,
}

impl Painter {
    /// The line's pieces, each with its classes.
    pub fn paint(&mut self, line: &str) -> Vec<(String, String)> {
        // A progress bar redraws its line, and only the last drawing is of interest.
        let line = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        self.read(&crate::wire::words::shorten(line, MOST_CHARACTERS))
    }

    pub fn strip(line: &str) -> String {
        match line.contains('\x1b') {
            true => Self::default().read(line).into_iter().map(|(_, text)| text).collect(),
            false => line.to_owned(),
        }
    }

    fn read(&mut self, text: &str) -> Vec<(String, String)> {
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        text.bytes().for_each(|byte| parser.advance(self, byte));
        std::mem::take(&mut self.pieces)
    }
}

impl Perform for Painter {
    fn print(&mut self, character: char) {
        let has_new_style = std::mem::take(&mut self.has_new_style);
        if self.pieces.is_empty() || (has_new_style && self.pieces.len() < MOST_PIECES) {
            let colour = self.colour.map(|colour| format!("ansi-{colour}"));
            let classes: Vec<String> =
                colour.into_iter().chain(self.is_bold.then(|| "ansi-bold".to_owned())).collect();
            self.pieces.push((classes.join(" "), String::new()));
        }
        if let Some((_, text)) = self.pieces.last_mut() {
            text.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\t' {
            self.print('\t');
        }
    }

    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        let mut codes = params.iter().flatten().copied().filter(|_| action == b'm');
        while let Some(code) = codes.next() {
            self.has_new_style = true;
            match code {
                0 => (self.colour, self.is_bold) = (None, false),
                1 => self.is_bold = true,
                22 => self.is_bold = false,
                30..=37 | 90..=97 => self.colour = Some(code % 10),
                38 => self.colour = nearest_colour(&mut codes),
                39 => self.colour = None,
                48 | 58 => drop(nearest_colour(&mut codes)),
                _ => {}
            }
        }
    }
}

/// Reads a colour out of 256, or in RGB, as one of the eight that are legible on the page.
fn nearest_colour(codes: &mut impl Iterator<Item = u16>) -> Option<u16> {
    let from_channels =
        |[red, green, blue]: [bool; 3]| u16::from(red) + 2 * u16::from(green) + 4 * u16::from(blue);
    match (codes.next()?, codes.next()?) {
        (5, index @ ..16) => Some(index % 8),
        (5, index @ ..232) => {
            Some(from_channels([36, 6, 1].map(|step| (index - 16) / step % 6 > 2)))
        }
        (2, red) => {
            Some(from_channels([red, codes.next()?, codes.next()?].map(|level| level > 127)))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::Painter;

    fn pieces(expected: &[(&str, &str)]) -> Vec<(String, String)> {
        expected.iter().map(|&(classes, text)| (classes.to_owned(), text.to_owned())).collect()
    }

    #[test]
    fn colours_become_classes_and_last_across_lines() {
        let mut painter = Painter::default();
        assert_eq!(
            painter.paint("a\x1b[1;31mé<b>"),
            pieces(&[("", "a"), ("ansi-1 ansi-bold", "é<b>")])
        );
        assert_eq!(
            painter.paint("c\x1b[m\x1b[2Kd"),
            pieces(&[("ansi-1 ansi-bold", "c"), ("", "d")])
        );
    }

    #[test]
    fn the_numbers_inside_a_wide_colour_are_not_styles() {
        let painted = Painter::default().paint("\x1b[48;2;1;31;1mx\x1b[38;5;46my");
        assert_eq!(painted, pieces(&[("", "x"), ("ansi-2", "y")]));
    }

    #[test]
    fn a_redrawn_line_shows_its_last_drawing() {
        assert_eq!(Painter::default().paint("10%\r99%\r"), pieces(&[("", "99%")]));
    }
}
