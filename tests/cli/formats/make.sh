#!/bin/sh
# Makes the files of this folder with FFmpeg: one second of two chirps, which `chirps` in
# ../audio.rs computes again.
set -e
cd "$(dirname "$0")"
encode() {
    name=$1
    shift
    ffmpeg -v error -y -f lavfi -i 'aevalsrc=0.4*sin(2*PI*(200+400*t)*t)|0.3*sin(2*PI*(1500-500*t)*t):s=16000:n=1000:d=1' \
        -t 1 -bitexact "$@" "$name"
}
encode chirps.flac -sample_fmt s16 -frame_size 1024
encode chirps.aiff -c:a pcm_s16be
encode chirps.mp3 -b:a 64k
encode chirps.ogg -c:a libvorbis -q:a 6 -page_duration 200000
encode chirps.m4a -c:a aac -b:a 64k
encode chirps-alac.m4a -c:a alac -sample_fmt s16p
encode chirps.aac -c:a aac -b:a 64k
# This one needs an FFmpeg that writes PCM into MP4, which 5.1 does not.
ffmpeg -v error -y -i chirps.flac -t 0.02 -c:a pcm_s24le -bitexact chirps-ipcm.mp4
