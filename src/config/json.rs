//! Reads JSON, with comments and trailing commas, into the tree. The tree is built straight from
//! the tokens, since the library's own would hold the whole file.

use std::borrow::Cow;
use std::ops::Range;

use jsonc_parser::errors::ParseErrorKind;
use jsonc_parser::tokens::Token;
use jsonc_parser::{Scanner, ScannerOptions};

use super::error::{MAX_DEPTH, ParseError};
use super::filter::{Children, LeftOut, Want};
use super::tree::{Child, Kind, Node};

/// What the most lenient of the clients accepts.
const DIALECT: ScannerOptions = ScannerOptions {
    allow_single_quoted_strings: false,
    allow_hexadecimal_numbers: false,
    allow_unary_plus_numbers: false,
    allow_bare_decimal_point_numbers: false,
    allow_non_finite_numbers: false,
    allow_extended_string_escapes: false,
};

struct Reader<'t, 'm> {
    text: &'t str,
    /// The tokens of a copy of `text` without lone surrogates, which has the same ranges.
    tokens: Scanner<'m>,
    left_out: &'m mut LeftOut,
}

pub fn parse<'t>(
    text: &'t str,
    want: &Want,
    left_out: &mut LeftOut,
) -> Result<Node<'t>, ParseError> {
    let mended = without_lone_surrogates(text);
    let mut reader = Reader {
        text,
        tokens: Scanner::new(&mended, &DIALECT),
        left_out,
    };
    let Some(first) = reader.next()? else {
        return Ok(Node::new(0..0, Kind::Other("")));
    };
    let root = reader.value(first, want, 0)?;
    match reader.next()? {
        Some(_) => Err(reader.unexpected(ParseErrorKind::MultipleRootJsonValues)),
        None => Ok(root),
    }
}

impl<'t, 'm> Reader<'t, 'm> {
    /// The next token that is no comment.
    fn next(&mut self) -> Result<Option<Token<'m>>, ParseError> {
        loop {
            match self.tokens.scan() {
                Ok(Some(Token::CommentLine(_) | Token::CommentBlock(_))) => {}
                Ok(token) => return Ok(token),
                Err(error) => return Err(self.invalid(error.range().start, error.kind())),
            }
        }
    }

    /// Reads the value that starts with `token`.
    fn value(
        &mut self,
        token: Token<'m>,
        want: &Want,
        depth: usize,
    ) -> Result<Node<'t>, ParseError> {
        let start = self.tokens.token_start();
        let kind = match token {
            Token::OpenBrace | Token::OpenBracket if depth == MAX_DEPTH => {
                return Err(ParseError::too_deep(self.text, start));
            }
            Token::OpenBrace => Kind::Map(self.children(true, want, depth + 1)?),
            Token::OpenBracket => Kind::List(self.children(false, want, depth + 1)?),
            Token::String(string) => Kind::Text(self.string(string)?),
            Token::Boolean(_) | Token::Number(_) | Token::Null => {
                Kind::Other(&self.text[self.span()])
            }
            Token::Word(_) => return Err(self.unexpected(ParseErrorKind::UnexpectedWord)),
            _ => return Err(self.unexpected(ParseErrorKind::UnexpectedToken)),
        };
        Ok(Node::new(start..self.tokens.token_end(), kind))
    }

    /// Reads up to the end of the map or list that has just been opened.
    fn children(
        &mut self,
        is_map: bool,
        want: &Want,
        depth: usize,
    ) -> Result<Vec<Child<'t>>, ParseError> {
        let (closing, unclosed) = match is_map {
            true => (Token::CloseBrace, ParseErrorKind::UnterminatedObject),
            false => (Token::CloseBracket, ParseErrorKind::UnterminatedArray),
        };
        let opening = self.tokens.token_start();
        let next = |reader: &mut Self| {
            reader
                .next()?
                .ok_or_else(|| reader.invalid(opening, &unclosed))
        };
        let mut children = Children::default();
        let mut token = next(self)?;
        while token != closing {
            let start = self.tokens.token_start();
            let (mut key, mut key_span) = (Cow::Borrowed(""), start..start);
            if is_map {
                let Token::String(name) = token else {
                    return Err(self.unexpected(ParseErrorKind::ExpectedStringObjectProperty));
                };
                (key, key_span) = (self.string(name)?, self.span());
                if next(self)? != Token::Colon {
                    return Err(self.unexpected(ParseErrorKind::ExpectedColonAfterObjectKey));
                }
                token = next(self)?;
            }
            let want = want.child(&key);
            let node = self.value(token, &want, depth)?;
            let end = node.span.end;
            children.add(
                Child {
                    start,
                    key,
                    key_span,
                    node,
                },
                &want,
                depth,
                self.left_out,
            );
            token = match next(self)? {
                Token::Comma => next(self)?,
                last if last == closing => last,
                _ => return Err(self.invalid(end, ParseErrorKind::ExpectedComma)),
            };
        }
        Ok(children.finish())
    }

    /// The string that has just been read, borrowed from the text if it has no escapes.
    fn string(&self, decoded: Cow<'m, str>) -> Result<Cow<'t, str>, ParseError> {
        let raw = &self.text[self.span()];
        // The scanner lets a line break inside a string through, and no client does.
        if memchr::memchr2(b'\r', b'\n', raw.as_bytes()).is_some() {
            return Err(self.unexpected("a line break inside a string"));
        }
        Ok(match decoded {
            Cow::Borrowed(_) => Cow::Borrowed(&raw[1..raw.len() - 1]),
            Cow::Owned(decoded) => Cow::Owned(decoded),
        })
    }

    fn span(&self) -> Range<usize> {
        self.tokens.token_start()..self.tokens.token_end()
    }

    /// An error at the token that has just been read.
    fn unexpected(&self, reason: impl std::fmt::Display) -> ParseError {
        self.invalid(self.tokens.token_start(), reason)
    }

    fn invalid(&self, offset: usize, reason: impl std::fmt::Display) -> ParseError {
        ParseError::at(self.text, offset, format!("invalid JSON ({reason})"))
    }
}

/// Node writes half a surrogate pair when it cuts a string inside an emoji, and reads it back
/// happily. Rust's parsers refuse it, so each is replaced by an escape of the same length.
pub fn without_lone_surrogates(text: &str) -> Cow<'_, str> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix("\\u")?;
        u16::from_str_radix(digits, 16).ok()
    };
    let mut mended = Cow::Borrowed(text);
    let mut next = 0;
    for at in memchr::memchr_iter(b'\\', text.as_bytes()) {
        if at < next {
            continue;
        }
        next = at + 2;
        match unit(at) {
            Some(0xd800..0xdc00) if matches!(unit(at + 6), Some(0xdc00..0xe000)) => next = at + 12,
            Some(0xd800..0xe000) => mended.to_mut().replace_range(at..at + 6, "\\ufffd"),
            _ => {}
        }
    }
    mended
}
