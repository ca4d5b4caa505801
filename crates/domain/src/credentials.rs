//! The rules for usernames and passwords, and for how often a password may be tried.

use consort_protocol::{ErrorCode, Millis, Problem};
use icu_normalizer::ComposingNormalizerBorrowed;
use serde::{Deserialize, Serialize};

use crate::limits::check_length;
use crate::time::{MINUTE, SECOND};

const USERNAME_CHARACTERS: usize = 64;
const PASSWORD_CHARACTERS: std::ops::RangeInclusive<usize> = 8..=256;

/// How long a failure counts for.
pub const WINDOW: Millis = 10 * MINUTE;
const FAILURES: usize = 10;
/// The failure from which each is followed by a pause.
const SLOW_FROM: usize = 5;
/// A try that has had no verdict for this long has lost its server, and counts as failed.
const ABANDONED: Millis = 30 * SECOND;

/// One spelling for text that keyboards encode in several ways.
pub fn normalised(text: &str) -> String {
    ComposingNormalizerBorrowed::new_nfkc().normalize(text).into_owned()
}

/// What makes two usernames the same. Capitals come first so that `ß` and `ss` meet.
pub fn name_key(username: &str) -> String {
    normalised(username.trim()).to_uppercase().to_lowercase()
}

/// The username as it is kept.
pub fn check_username(username: &str) -> Result<String, Problem> {
    check_length("username", username.trim(), USERNAME_CHARACTERS)?;
    let name = normalised(username.trim());
    if name.is_empty() || !name.chars().all(|c| c.is_alphanumeric() || "._-+@".contains(c)) {
        let problem = Problem::bad_request("That cannot be a username.");
        return Err(problem.fix("Use letters, digits and . _ - + @, with no spaces."));
    }
    Ok(name)
}

pub fn check_password(password: &str) -> Result<(), Problem> {
    let (least, most) = PASSWORD_CHARACTERS.into_inner();
    if password.chars().count() < least {
        let problem = Problem::bad_request(format!("A password has at least {least} characters."));
        return Err(problem.fix("A few unrelated words make a good one."));
    }
    check_length("password", password, most)
}

/// The recent tries at a password from one address, or for one account.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Tries {
    failed: Vec<Millis>,
    /// Tries are counted before their verdict, so many at once get no further than one by one.
    open: Vec<(String, Millis)>,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    Now,
    /// Once the open tries have their verdicts.
    Soon,
    Refused(Problem),
}

impl Tries {
    pub fn begin(&mut self, id: &str, now: Millis) -> Turn {
        let lost = self.open.extract_if(.., |(_, at)| *at + ABANDONED <= now);
        self.failed.extend(lost.map(|(_, at)| at));
        self.failed.retain(|at| at + WINDOW > now);
        self.failed.sort_unstable();
        let until = match self.failed.as_slice() {
            [first, ..] if self.failed.len() >= FAILURES => first + WINDOW,
            [.., last] if self.failed.len() >= SLOW_FROM => {
                last + (SECOND << (self.failed.len() - SLOW_FROM))
            }
            _ => 0,
        };
        if now < until {
            return Turn::Refused(too_many((until - now).div_ceil(SECOND)));
        }
        if self.open.iter().any(|(open, _)| open == id) {
            return Turn::Now;
        }
        if self.open.len() >= SLOW_FROM.saturating_sub(self.failed.len()).max(1) {
            return Turn::Soon;
        }
        self.open.push((id.to_owned(), now));
        Turn::Now
    }

    pub fn end(&mut self, id: &str, failed_at: Option<Millis>) {
        let was_open = self.open.extract_if(.., |(open, _)| open == id).count() > 0;
        self.failed.extend(failed_at.filter(|_| was_open));
    }

    pub fn forgive(&mut self) {
        self.failed.clear();
    }
}

pub fn too_many(seconds: u64) -> Problem {
    Problem::new(ErrorCode::RateLimited, "There have been too many failed logins.")
        .fix(format!("Try again in {seconds} seconds."))
        .retry_after(seconds)
}

/// The domain whose owner controls a sign-on account with this verified `email`. `hosted` is the
/// provider's `hd` claim.
///
/// Anyone can make a personal Google account on a company address, and keep it after leaving.
pub fn proven_domain(issuer: &str, email: &str, hosted: Option<&str>) -> Option<String> {
    let domain = email.rsplit_once('@')?.1.to_lowercase();
    let is_google = issuer.trim_end_matches('/') == "https://accounts.google.com";
    match hosted {
        Some(hosted) => Some(hosted.to_lowercase()),
        None if is_google && domain != "gmail.com" => None,
        None => Some(domain),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn names_that_differ_in_case_or_encoding_are_one() {
        assert_eq!(name_key(" Straße "), name_key("STRASSE"));
        assert_eq!(name_key("Zoe\u{308}"), name_key("ｚｏë"));
        assert_ne!(name_key("zoe"), name_key("zoë"));
    }

    #[test]
    fn the_pause_doubles_from_the_fifth_failure_and_the_tenth_waits_out_the_window() {
        let (mut tries, mut now, mut pauses) = (Tries::default(), 0, Vec::new());
        while pauses.len() < 6 {
            match tries.begin("try", now) {
                Turn::Refused(problem) => {
                    pauses.extend(problem.retry_after);
                    now += problem.retry_after.unwrap() * SECOND;
                }
                _ => tries.end("try", Some(now)),
            }
        }
        assert_eq!(pauses, [1, 2, 4, 8, 16, 600 - 31]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn no_order_of_tries_gets_more_than_ten_guesses_in_a_window(steps in prop::collection::vec((0..20_000u64, any::<bool>()), 1..200)) {
            let (mut tries, mut now, mut guesses, mut open) = (Tries::default(), 0, Vec::new(), Vec::new());
            for (id, (pause, ends)) in steps.into_iter().enumerate() {
                now += pause;
                if tries.begin(&id.to_string(), now) == Turn::Now {
                    guesses.push(now);
                    open.push(id);
                }
                if ends && let Some(id) = open.pop() {
                    tries.end(&id.to_string(), Some(now));
                }
                prop_assert!(guesses.iter().filter(|at| **at + WINDOW > now).count() <= FAILURES);
            }
        }
    }

    #[test]
    fn at_google_only_the_hosted_domain_shows_whose_an_account_is() {
        let (google, email) = ("https://accounts.google.com", "a@Example.com");
        assert_eq!(proven_domain(google, email, None), None);
        assert_eq!(proven_domain(google, email, Some("example.com")).unwrap(), "example.com");
        assert_eq!(proven_domain("https://id.example.com", email, None).unwrap(), "example.com");
    }
}
