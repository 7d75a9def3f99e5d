//! Tests of the test bed itself: a bed that lies would make every end-to-end test worthless.

mod api_server;
