// SPDX-License-Identifier: MIT
//! OpenTelemetry's environment variables.

use super::PushError;
use percent_encoding::percent_decode_str;
use std::{env, fs};
use ureq::tls::{parse_pem, Certificate, ClientCert, PemItem, PrivateKey, RootCerts, TlsConfig};

/// An empty variable counts as unset.
pub fn variable(name: &str) -> Option<String> {
    let value = env::var_os(name)?.to_string_lossy().trim().to_owned();
    (!value.is_empty()).then_some(value)
}

pub fn is_disabled() -> bool {
    let is = |name, wanted| variable(name).is_some_and(|value| value.eq_ignore_ascii_case(wanted));
    is("OTEL_SDK_DISABLED", "true") || is("OTEL_PROFILES_EXPORTER", "none")
}

/// One of the OTLP exporter's variables, which is set.
pub struct OtlpVariable {
    pub name: String,
    pub value: String,
}

impl OtlpVariable {
    /// Prefers the variable for profiles to the one for all signals.
    pub fn find(suffix: &str) -> Option<Self> {
        Self::each(suffix).next()
    }

    /// For a setting whose bad value is a warning, as OpenTelemetry specifies. Such a variable
    /// counts as unset.
    pub fn parse<T>(
        suffix: &str,
        expected: &str,
        warnings: &mut Vec<PushError>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Option<T> {
        Self::each(suffix).find_map(|Self { name, value }| {
            parse(&value).or_else(|| {
                let warning = format!("{name} is ignored, as {value:?} is not {expected}");
                warnings.push(PushError::Setting(warning));
                None
            })
        })
    }

    fn each(suffix: &str) -> impl Iterator<Item = Self> + '_ {
        ["PROFILES_", ""].into_iter().filter_map(move |signal| {
            let name = format!("OTEL_EXPORTER_OTLP_{signal}{suffix}");
            Some(Self { value: variable(&name)?, name })
        })
    }

    /// The value is not quoted, as it may be a secret.
    pub fn refuse(&self, why: impl std::fmt::Display) -> PushError {
        PushError::Setting(format!("{}: {why}", self.name))
    }

    fn read(&self) -> Result<Vec<u8>, PushError> {
        fs::read(&self.value).map_err(|error| self.refuse(format!("{}: {error}", self.value)))
    }

    fn certificates(&self) -> Result<Vec<Certificate<'static>>, PushError> {
        let mut found = Vec::new();
        for item in parse_pem(&self.read()?) {
            if let PemItem::Certificate(certificate) = item.map_err(|error| self.refuse(error))? {
                found.push(certificate);
            }
        }
        if found.is_empty() {
            return Err(self.refuse("the file has no certificate in PEM format"));
        }
        Ok(found)
    }
}

pub fn tls_config(find: impl Fn(&str) -> Option<OtlpVariable>) -> Result<TlsConfig, PushError> {
    let mut config = TlsConfig::builder();
    if let Some(roots) = find("CERTIFICATE") {
        config = config.root_certs(RootCerts::new_with_certs(&roots.certificates()?));
    }
    match (find("CLIENT_CERTIFICATE"), find("CLIENT_KEY")) {
        (Some(chain), Some(key)) => {
            let key = PrivateKey::from_pem(&key.read()?).map_err(|error| key.refuse(error))?;
            config =
                config.client_cert(Some(ClientCert::new_with_certs(&chain.certificates()?, key)));
        }
        (Some(one), None) | (None, Some(one)) => {
            return Err(one.refuse("a client needs both a certificate and a key"));
        }
        (None, None) => {}
    }
    Ok(config.build())
}

/// Parses such text as `key=value,key=percent%2Cencoded`.
pub fn pairs_in(text: &str) -> Option<Vec<(String, String)>> {
    let pair = |piece: &str| {
        let (key, value) = piece.split_once('=').filter(|(key, _)| !key.trim().is_empty())?;
        Some((key.trim().into(), percent_decode_str(value.trim()).decode_utf8_lossy().into()))
    };
    text.split(',').filter(|piece| !piece.trim().is_empty()).map(pair).collect()
}
