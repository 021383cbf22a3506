//! The whole signal path through the library, as floors in dB on generated scenes.

mod channels;
mod close;
mod counting;
mod dry;
mod events;
mod flaws;
mod given;
mod layouts;
mod live;
mod long;
mod people;
mod quality;
mod scene;
mod spectra;
mod stream;
mod treble;
