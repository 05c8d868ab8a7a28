//! The inbox as a page for a phone. The server writes the HTML, and one small script fetches it and sends the forms.
//!
//! A device's token travels in a header. As a cookie it would also go to every other port of the same host, such as
//! that of an agent's own server.

mod actions;
mod card;
mod diff;
mod gate;
mod http;
mod inbox;
mod request;
mod site;
mod templates;

pub use gate::Address;
pub use http::serve;
pub use site::Site;
