//! Files, folders and the commands that take them, through the real binary and the library.

mod audio;
mod batch;
mod containers;
mod damage;
mod debleed;
mod desk;
mod dropouts;
mod inspect;
mod keeping;
mod manual;
mod media;
mod recorders;
mod removal;
mod replacing;
mod samples;
mod scenes;
mod separate;
mod shell;
mod stream;
mod takes;
mod transcription;
mod turns;
mod wav;
