//! An error and its causes as one sentence.

use std::error::Error;

use kube::core::Status;

/// Joins the causes with colons, saying each only once and leaving out the client library's wrappers.
pub(super) fn sentence(error: &(dyn Error + 'static)) -> String {
    let mut sentence = String::new();
    for cause in std::iter::successors(Some(error), |&error| error.source()) {
        let mut text = cause.to_string();
        let last = cause.downcast_ref::<kube::Error>().and_then(|error| {
            let plain = plain_words(error)?;
            // An outer error may have quoted this one in its own message.
            sentence = sentence.replace(&text, &plain);
            Some(plain)
        });
        let is_last = last.is_some();
        text = last.unwrap_or(text);
        if !sentence.contains(&text) {
            if !sentence.is_empty() {
                sentence.push_str(": ");
            }
            sentence.push_str(&text);
        }
        if is_last {
            break;
        }
    }
    sentence
}

fn plain_words(error: &kube::Error) -> Option<String> {
    match error {
        kube::Error::Api(status) => Some(refusal(status)),
        kube::Error::Service(_) | kube::Error::HyperError(_) => {
            std::iter::successors(error.source(), |&error| error.source())
                .last()
                .map(ToString::to_string)
        }
        _ => None,
    }
}

fn refusal(status: &Status) -> String {
    match status.code {
        401 => "the API server does not accept these credentials (401)".to_owned(),
        code if status.message.trim().is_empty() => format!("the API server answered {code}"),
        code => format!("{} ({code})", status.message.trim()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_is_given_in_the_servers_words() {
        let mut status = Status::failure("pods is forbidden", "Forbidden");
        status.code = 403;
        let error = anyhow::Error::new(kube::Error::Api(status.boxed())).context("cannot list");
        assert_eq!(
            sentence(error.as_ref()),
            "cannot list: pods is forbidden (403)"
        );
    }

    #[test]
    fn a_cause_that_its_wrapper_quotes_is_said_once() {
        let error = anyhow::anyhow!("disk full").context("cannot write: disk full");
        assert_eq!(sentence(error.as_ref()), "cannot write: disk full");
    }
}
