// SPDX-License-Identifier: MIT
//! Enums that a newer library may add to.

/// Declares an enum over the library's constants. A number that is none of them becomes `Unknown`,
/// so no number from C is ever used as a Rust discriminant.
macro_rules! open_enum {
    (
        $(#[$attribute:meta])*
        $name:ident { $($(#[$variant_attribute:meta])* $variant:ident = $constant:ident,)* }
    ) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, Eq, Hash, PartialEq)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_attribute])* $variant,)*
            /// A value of a newer library. A later release of this crate may give it a name.
            Unknown(u32),
        }

        impl From<u32> for $name {
            #[inline]
            fn from(number: u32) -> Self {
                match number {
                    $($crate::sys::$constant => Self::$variant,)*
                    _ => Self::Unknown(number),
                }
            }
        }

        impl From<$name> for u32 {
            #[inline]
            fn from(value: $name) -> Self {
                match value {
                    $($name::$variant => $crate::sys::$constant,)*
                    $name::Unknown(number) => number,
                }
            }
        }
    };
}
