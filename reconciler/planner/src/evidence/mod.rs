//! What the replies of services show: that something is there or gone, and whether it is the same one.

pub mod indexed;
