// SPDX-License-Identifier: MIT
//! Labels from the spans of `tracing`.

use perfattach::{LabelGuard, Labels};
use std::cell::RefCell;
use std::fmt;
use tracing_core::field::{Field, Visit};
use tracing_core::span::{Attributes, Id, Record};
use tracing_core::Subscriber;
use tracing_subscriber::layer::{Context, Layer};
use tracing_subscriber::registry::LookupSpan;

/// Labels a thread's samples with the span that it is in.
///
/// The label `span` is the innermost span's name. The fields `trace_id` and `span_id`, and those
/// given to [`with_fields`](Self::with_fields), are labels too, also for the spans inside. Other
/// fields are left out, as they may hold secrets. A value is cut after 256 bytes.
#[derive(Clone, Debug, Default)]
pub struct LabelLayer {
    fields: Vec<String>,
}

impl LabelLayer {
    /// Returns a layer that makes labels of the fields with these names too.
    pub fn with_fields(names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { fields: names.into_iter().map(Into::into).collect() }
    }
}

struct Fields<'a> {
    wanted: &'a [String],
    found: Vec<(&'static str, String)>,
}

impl Fields<'_> {
    fn wants(&self, field: &Field) -> bool {
        matches!(field.name(), "trace_id" | "span_id")
            || self.wanted.iter().any(|name| name == field.name())
    }
}

impl Visit for Fields<'_> {
    fn record_str(&mut self, field: &Field, value: &str) {
        if self.wants(field) {
            let end = (0..=256).rev().find(|&at| value.is_char_boundary(at)).unwrap_or(0);
            self.found.push((field.name(), value[..end].replace('\0', "?")));
        }
    }

    fn record_debug(&mut self, field: &Field, value: &dyn fmt::Debug) {
        if self.wants(field) {
            self.record_str(field, &format!("{value:?}"));
        }
    }
}

/// In a span's extensions.
struct SpanLabels(Labels);

/// The spans that a thread is in, the outermost first.
type Entered = Vec<(Id, LabelGuard<'static>)>;

thread_local! {
    static ENTERED: RefCell<Entered> = const { RefCell::new(Vec::new()) };
}

/// It does nothing while the thread is ending.
fn with_entered(change: impl FnOnce(&mut Entered)) {
    let _ = ENTERED.try_with(|entered| change(&mut entered.borrow_mut()));
}

fn labels_of<S: Subscriber + for<'a> LookupSpan<'a>>(
    context: &Context<'_, S>,
    id: &Id,
) -> Option<Labels> {
    context.span(id)?.extensions().get::<SpanLabels>().map(|own| own.0.clone())
}

// A span gets no labels if the library is missing, or if they would be beyond its limits.
impl<S: Subscriber + for<'a> LookupSpan<'a>> Layer<S> for LabelLayer {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, S>) {
        let Some(span) = context.span(id) else { return };
        let mut fields = Fields { wanted: &self.fields, found: vec![("span", span.name().into())] };
        attributes.record(&mut fields);
        let labels = match span.parent().and_then(|parent| labels_of(&context, &parent.id())) {
            Some(inherited) => inherited.with(fields.found),
            None => Labels::new(fields.found),
        };
        if let Ok(labels) = labels {
            span.extensions_mut().replace(SpanLabels(labels));
        }
    }

    fn on_record(&self, id: &Id, values: &Record<'_>, context: Context<'_, S>) {
        let mut fields = Fields { wanted: &self.fields, found: Vec::new() };
        values.record(&mut fields);
        let before = if fields.found.is_empty() { None } else { labels_of(&context, id) };
        if let (Some(span), Some(Ok(labels))) =
            (context.span(id), before.map(|labels| labels.with(fields.found)))
        {
            span.extensions_mut().replace(SpanLabels(labels.clone()));
            with_entered(|entered| {
                for (_, guard) in entered.iter_mut().filter(|(other, _)| other == id) {
                    guard.replace(labels.clone());
                }
            });
        }
    }

    fn on_enter(&self, id: &Id, context: Context<'_, S>) {
        if let Some(labels) = labels_of(&context, id) {
            with_entered(|entered| entered.push((id.clone(), labels.entered())));
        }
    }

    fn on_exit(&self, id: &Id, _: Context<'_, S>) {
        with_entered(|entered| {
            if let Some(index) = entered.iter().rposition(|(other, _)| other == id) {
                drop(entered.remove(index));
            }
        });
    }
}
