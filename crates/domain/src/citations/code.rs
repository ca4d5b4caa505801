//! Follows Markdown's code spans and fences, one character at a time.

#[derive(Clone, Debug, Default)]
pub(super) struct CodeTracker {
    /// The delimiter that opened the current code.
    open: Option<Delimiter>,
    run: Option<Delimiter>,
    line_has_text: bool,
    /// The character before was a backslash.
    escaping: bool,
}

#[derive(Clone, Copy, Debug)]
struct Delimiter {
    mark: char,
    length: usize,
    starts_line: bool,
}

impl Delimiter {
    fn is_fence(self) -> bool {
        self.starts_line && self.length >= 3
    }
}

impl CodeTracker {
    /// Whether `character` stands in code.
    pub fn step(&mut self, character: char) -> bool {
        let escaped = std::mem::replace(&mut self.escaping, character == '\\');
        match &mut self.run {
            Some(run) if run.mark == character => run.length += 1,
            _ => {
                if let Some(run) = self.run.take() {
                    self.delimit(run);
                }
                if matches!(character, '`' | '~') && !(escaped && self.open.is_none()) {
                    let starts_line = !self.line_has_text;
                    self.run = Some(Delimiter { mark: character, length: 1, starts_line });
                }
            }
        }
        if character == '\n' {
            // A stray backtick opens nothing past its paragraph.
            if !self.line_has_text {
                self.open = self.open.filter(|open| open.is_fence());
            }
            self.line_has_text = false;
        } else if !character.is_whitespace() && character != '>' {
            self.line_has_text = true;
        }
        self.open.is_some()
    }

    fn delimit(&mut self, run: Delimiter) {
        self.open = match self.open {
            None => (run.is_fence() || run.mark == '`').then_some(run),
            Some(open) if open.mark != run.mark => Some(open),
            Some(open) if open.is_fence() => {
                (!run.starts_line || run.length < open.length).then_some(open)
            }
            Some(open) => (run.length != open.length).then_some(open),
        };
    }
}
