//! Commands to paste into a POSIX shell.

use std::{borrow::Cow, fmt::Display};

use serde_json::Value;

/// The flags that chose the cluster. Each command repeats them, so that none reaches another.
pub(crate) struct Shell {
    pub kubeconfig: Option<String>,
    pub context: Option<String>,
}

impl Shell {
    /// `arguments` are quoted already, here and below.
    pub(crate) fn kubectl(&self, arguments: impl Display) -> String {
        format!("kubectl {arguments}{}", self.flags("--context"))
    }

    pub(crate) fn deconflict(&self, arguments: impl Display) -> String {
        format!("deconflict {arguments}{}", self.flags("--context"))
    }

    pub(crate) fn helm(&self, arguments: impl Display) -> String {
        format!("helm {arguments}{}", self.flags("--kube-context"))
    }

    pub(crate) fn edit_registration(&self, name: &str) -> String {
        self.kubectl(format_args!("edit {}", registration(name)))
    }

    /// A JSON Patch if `patch` is a list, else a merge patch.
    pub(crate) fn patch_registration(&self, name: &str, patch: &Value) -> String {
        let kind = if patch.is_array() { "json" } else { "merge" };
        self.kubectl(format_args!(
            "patch {} --type={kind} -p {}",
            registration(name),
            quote(&patch.to_string())
        ))
    }

    fn flags(&self, context_flag: &str) -> String {
        [
            ("--kubeconfig", &self.kubeconfig),
            (context_flag, &self.context),
        ]
        .into_iter()
        .filter_map(|(flag, value)| Some(format!(" {flag}={}", quote(value.as_ref()?))))
        .collect()
    }
}

/// The argument that names a registration to kubectl.
pub(crate) fn registration(name: &str) -> String {
    quote(&format!("registeredclient/{name}")).into_owned()
}

/// One word, whatever `text` holds.
pub(crate) fn quote(text: &str) -> Cow<'_, str> {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_./:@".contains(&byte);
    if !text.is_empty() && text.bytes().all(is_plain) {
        text.into()
    } else {
        format!("'{}'", text.replace('\'', r"'\''")).into()
    }
}
