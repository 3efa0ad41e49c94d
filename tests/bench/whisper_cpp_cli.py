"""usage: whisper_cpp_cli.py MODEL THREADS AUDIO

Prints whisper.cpp's transcript, with the settings of `nnl run --language en --temperature 0`.
"""

import sys

import _pywhispercpp as library
import soundfile


def main(model, threads, audio):
    library.whisper_log_set(lambda *_: None)
    context = library.whisper_init_from_file_with_params(
        model, library.whisper_context_default_params()
    )
    settings = library.whisper_full_default_params(
        library.whisper_sampling_strategy.WHISPER_SAMPLING_GREEDY
    )
    settings.n_threads, settings.language, settings.temperature_inc = int(threads), "en", 0
    settings.no_timestamps, settings.n_max_text_ctx, settings.print_progress = True, 0, False
    samples, _ = soundfile.read(audio, dtype="float32")
    library.whisper_full(context, settings, samples, len(samples))
    for i in range(library.whisper_full_n_segments(context)):
        print(library.whisper_full_get_segment_text(context, i).decode(errors="replace"))
    library.whisper_log_set(None)  # or it would free the function after Python has gone


if __name__ == "__main__":
    main(*sys.argv[1:])
