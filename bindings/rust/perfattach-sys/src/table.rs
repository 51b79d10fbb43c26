// SPDX-License-Identifier: MIT
//! Turns the declarations that bindgen wrote into a table of optional functions.

use crate::types::*;

/// Where a library came from. It is only compared.
#[cfg(not(feature = "static"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Identity {
    /// What dlopen returned.
    Handle(usize),
    /// A hash of its bytes.
    Image(u64),
}

macro_rules! functions {
    ($(extern "C" {
        pub fn $name:ident($($argument:ident: $type:ty),* $(,)?) $(-> $result:ty)?;
    })*) => {
        /// The functions of the loaded library. Those that it is too old to have are `None`.
        #[derive(Debug)]
        #[non_exhaustive]
        pub struct Library {
            #[cfg(not(feature = "static"))]
            pub(crate) identity: Identity,
            $(
                #[doc = concat!("The C function `", stringify!($name), "`.")]
                pub $name: Option<unsafe extern "C" fn($($argument: $type),*) $(-> $result)?>,
            )*
        }

        #[cfg(feature = "static")]
        pub(crate) static BUILT_IN: Library = {
            extern "C" {
                $(fn $name($($argument: $type),*) $(-> $result)?;)*
            }
            Library { $($name: Some($name),)* }
        };

        #[cfg(not(feature = "static"))]
        impl Library {
            /// # Safety
            ///
            /// `handle` is from dlopen, and each of these symbols that it defines is
            /// libperfattach's.
            pub(crate) unsafe fn resolve(handle: *mut std::ffi::c_void) -> Self {
                use {crate::loader::symbol, std::ffi::c_void, std::mem::transmute};
                Self {
                    identity: Identity::Handle(handle as usize),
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
