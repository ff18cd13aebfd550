//! Reads the time by AWS's own clock off an answer.

use std::sync::{Arc, OnceLock};

use aws_sdk_s3::config::http::HttpResponse;
use aws_sdk_s3::config::interceptors::BeforeDeserializationInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::BoxError;
use aws_sdk_s3::primitives::{DateTime, DateTimeFormat};

/// In seconds since 1970.
pub(super) fn date_of(response: &HttpResponse) -> Option<i64> {
    let date = DateTime::from_str(response.headers().get("date")?, DateTimeFormat::HttpDate);
    date.ok().map(|date| date.secs())
}

/// Keeps the date of one request's answer, which the SDK's outputs leave out.
#[derive(Clone, Debug, Default)]
pub(super) struct DateKeeper(Arc<OnceLock<Option<i64>>>);

impl DateKeeper {
    pub(super) fn date(&self) -> Option<i64> {
        *self.0.get()?
    }
}

impl Intercept for DateKeeper {
    fn name(&self) -> &'static str {
        "DateKeeper"
    }

    fn read_before_deserialization(
        &self,
        context: &BeforeDeserializationInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        self.0.get_or_init(|| date_of(context.response()));
        Ok(())
    }
}
