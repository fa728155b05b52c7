//! Turns a terminal's colour codes into CSS classes, and drops its other control codes.

use anstyle_parse::{DefaultCharAccumulator, Params, Parser, Perform};
use infill_wire::words;

use super::data::StyledText;

// These two bound a line's share of the page. The downloaded log has all of it.
const MOST_CHARACTERS: usize = 2000;
const MOST_PIECES: usize = 40;

/// Reads the lines of a log in order. A style lasts from one line to the next, as in a terminal.
#[derive(Default)]
pub struct StyleReader {
    /// One of a terminal's eight basic colours, or `None` for the default.
    colour: Option<u16>,
    is_bold: bool,
    /// What has been read of the current line.
    pieces: Vec<StyledText>,
    /// Whether the next character starts a new piece.
    has_new_style: bool,
}

impl StyleReader {
    pub fn read_line(&mut self, line: &str) -> Vec<StyledText> {
        // A progress bar redraws its line, and only the last drawing is of interest.
        let line = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default();
        self.read(&words::shorten(line, MOST_CHARACTERS))
    }

    fn read(&mut self, text: &str) -> Vec<StyledText> {
        let mut parser = Parser::<DefaultCharAccumulator>::new();
        text.bytes().for_each(|byte| parser.advance(self, byte));
        std::mem::take(&mut self.pieces)
    }

    fn class(&self) -> String {
        let colour = self.colour.map(|colour| format!("ansi-{colour}"));
        let weight = self.is_bold.then(|| "ansi-bold".to_owned());
        colour.into_iter().chain(weight).collect::<Vec<_>>().join(" ")
    }
}

impl Perform for StyleReader {
    fn print(&mut self, character: char) {
        let has_new_style = std::mem::take(&mut self.has_new_style);
        if self.pieces.is_empty() || (has_new_style && self.pieces.len() < MOST_PIECES) {
            self.pieces.push(StyledText { class: self.class(), text: String::new() });
        }
        if let Some(piece) = self.pieces.last_mut() {
            piece.text.push(character);
        }
    }

    fn execute(&mut self, byte: u8) {
        if byte == b'\t' {
            self.print('\t');
        }
    }

    /// A sequence that ends in `m` sets the style. Its numbers are the SGR codes of ECMA-48.
    fn csi_dispatch(&mut self, params: &Params, _: &[u8], _: bool, action: u8) {
        if action != b'm' {
            return;
        }
        let mut codes = params.iter().flatten().copied();
        while let Some(code) = codes.next() {
            self.has_new_style = true;
            match code {
                0 => (self.colour, self.is_bold) = (None, false),
                1 => self.is_bold = true,
                22 => self.is_bold = false,
                30..=37 | 90..=97 => self.colour = Some(code % 10),
                38 => self.colour = nearest_colour(&mut codes),
                39 => self.colour = None,
                // A background or an underline is not shown, but its numbers must be skipped.
                48 | 58 => drop(nearest_colour(&mut codes)),
                _ => {}
            }
        }
    }
}

/// Reads a colour out of 256 (mode 5) or in RGB (mode 2), as one of the eight that are legible on
/// the page. The 256 are 16 basic colours, a cube with sides of 6, and greys, which give `None`.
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
    use super::{StyleReader, StyledText};

    fn pieces(expected: &[(&str, &str)]) -> Vec<StyledText> {
        let piece = |&(class, text): &(&str, &str)| StyledText {
            class: class.to_owned(),
            text: text.to_owned(),
        };
        expected.iter().map(piece).collect()
    }

    #[test]
    fn colours_become_classes_and_last_across_lines() {
        let mut styles = StyleReader::default();
        assert_eq!(
            styles.read_line("a\x1b[1;31mé<b>"),
            pieces(&[("", "a"), ("ansi-1 ansi-bold", "é<b>")])
        );
        assert_eq!(
            styles.read_line("c\x1b[m\x1b[2Kd"),
            pieces(&[("ansi-1 ansi-bold", "c"), ("", "d")])
        );
    }

    #[test]
    fn the_numbers_inside_a_wide_colour_are_not_styles() {
        let read = StyleReader::default().read_line("\x1b[48;2;1;31;1mx\x1b[38;5;46my");
        assert_eq!(read, pieces(&[("", "x"), ("ansi-2", "y")]));
    }

    #[test]
    fn a_redrawn_line_shows_its_last_drawing() {
        assert_eq!(StyleReader::default().read_line("10%\r99%\r"), pieces(&[("", "99%")]));
    }
}
