//! Why receipts could not be written or read.

use crate::state::StateError;

#[derive(Debug, thiserror::Error)]
#[error(transparent)]
pub(crate) struct ReceiptError(#[from] StateError);
