//! Real servers and faulty links for Seawall's tests.
