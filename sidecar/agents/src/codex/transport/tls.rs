//! TLS against the system's trust store and the user's own authorities.

use std::{io, sync::Arc};

use echo_settings::expand_home;
use rustls::{
    DigitallySignedStruct, SignatureScheme,
    client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, ServerName, UnixTime, pem::PemObject},
};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio_rustls::{TlsConnector, client::TlsStream};

use crate::{
    AgentError,
    ErrorKind::{Configuration, Unreachable},
    Result,
    codex::{
        server_url::ServerUrl,
        settings::{SERVER_KEY, ServerSettings},
    },
};

pub(super) fn build_config(server: &ServerSettings) -> Result<rustls::ClientConfig> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let create_error = |error: rustls::Error| {
        Configuration.with_message(format!("Cannot set up TLS: {error}. Check {SERVER_KEY}.ca_file."))
    };
    let verifier: Arc<dyn ServerCertVerifier> = if server.tls_verify {
        let verifier =
            rustls_platform_verifier::Verifier::new_with_extra_roots(load_extra_roots(server)?, Arc::clone(&provider));
        Arc::new(verifier.map_err(create_error)?)
    } else {
        Arc::new(AnyCertificate(Arc::clone(&provider)))
    };
    let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    Ok(builder.map_err(create_error)?.dangerous().with_custom_certificate_verifier(verifier).with_no_client_auth())
}

pub(super) async fn connect_tls<S: AsyncRead + AsyncWrite + Unpin>(
    config: rustls::ClientConfig,
    host: &str,
    stream: S,
    display_url: &ServerUrl,
) -> Result<TlsStream<S>> {
    let name = ServerName::try_from(host.to_owned())
        .map_err(|_| Configuration.with_message(format!("{host} is not a valid host name.")))?;
    TlsConnector::from(Arc::new(config))
        .connect(name, stream)
        .await
        .map_err(|error| convert_handshake_error(&error, display_url))
}

fn load_extra_roots(server: &ServerSettings) -> Result<Vec<CertificateDer<'static>>> {
    if server.ca_file.is_empty() {
        return Ok(Vec::new());
    }
    let create_error = |reason: &dyn std::fmt::Display| {
        Configuration.with_message(format!("Cannot use {SERVER_KEY}.ca_file, {}: {reason}.", server.ca_file))
    };
    let pem = std::fs::read(expand_home(&server.ca_file)).map_err(|error| create_error(&error))?;
    let pem = encoding_rs::UTF_8.decode(&pem).0;
    let roots: Vec<_> = CertificateDer::pem_slice_iter(pem.as_bytes())
        .collect::<std::result::Result<_, _>>()
        .map_err(|error| create_error(&error))?;
    if roots.is_empty() { Err(create_error(&"it holds no PEM certificate")) } else { Ok(roots) }
}

fn convert_handshake_error(error: &io::Error, display_url: &ServerUrl) -> AgentError {
    use rustls::CertificateError::{BadSignature, UnknownIssuer};
    match error.get_ref().and_then(|inner| inner.downcast_ref()) {
        Some(rustls::Error::InvalidCertificate(UnknownIssuer | BadSignature)) => Configuration.with_message(format!(
            "The certificate of {display_url} comes from an unknown authority. Add that authority to the system's trust \
             store, or name its PEM file in {SERVER_KEY}.ca_file."
        )),
        Some(rustls::Error::InvalidCertificate(reason)) => {
            Configuration.with_message(format!("The certificate of {display_url} is refused: {reason}. Fix the certificate or the URL."))
        }
        Some(reason) => Configuration.with_message(format!("TLS with {display_url} failed: {reason}. Check that it speaks wss://.")),
        None => Unreachable.with_message(format!("Cannot reach {display_url}: {error}.")),
    }
}

/// For `tls_verify: false`. The traffic is encrypted, but the server is not authenticated.
#[derive(Debug)]
struct AnyCertificate(Arc<CryptoProvider>);

type TlsResult<T> = std::result::Result<T, rustls::Error>;

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> TlsResult<ServerCertVerified> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        crypto::verify_tls12_signature(message, certificate, signed, &self.0.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> TlsResult<HandshakeSignatureValid> {
        crypto::verify_tls13_signature(message, certificate, signed, &self.0.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.signature_verification_algorithms.supported_schemes()
    }
}
