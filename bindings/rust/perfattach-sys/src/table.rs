// SPDX-License-Identifier: MIT
//! Turns the declarations that bindgen wrote into a table of optional functions.

use crate::loader::symbol;
use crate::types::*;
use std::ffi::c_void;
use std::mem::transmute;

macro_rules! functions {
    ($(extern "C" {
        pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;
    })*) => {
        /// The functions of the loaded library. Those that it is too old to have are `None`.
        #[derive(Debug)]
        pub struct Library {
            /// What dlopen returned. It is only compared.
            pub(crate) identity: usize,
            $(
                #[doc = concat!("The C function `", stringify!($name), "`.")]
                pub $name: Option<unsafe extern "C" fn($($argument: $type),*) $(-> $result)?>,
            )*
        }

        impl Library {
            /// # Safety
            ///
            /// `handle` is from dlopen, and each of these names that it has is libperfattach's.
            pub(crate) unsafe fn resolve(handle: *mut c_void) -> Self {
                Self {
                    identity: handle as usize,
                    // SAFETY: the symbol has the type in the header, and null is `None`.
                    $($name: unsafe {
                        type Function = unsafe extern "C" fn($($type),*) $(-> $result)?;
                        let address = symbol(handle, concat!(stringify!($name), "\0"));
                        transmute::<*mut c_void, Option<Function>>(address)
                    },)*
                }
            }
        }
    };
}

include!("generated/functions.rs");
