"""usage: faster_whisper_cli.py MODEL COMPUTE_TYPE THREADS BATCH AUDIO

Prints faster-whisper's transcript, with the settings of `nnl run --language en --temperature 0`.
A BATCH above 1 takes its batched pipeline, which cuts the recording at pauses.
"""

import sys

# CTranslate2 imports these for its converters if they are installed, which takes seconds.
sys.modules["torch"] = sys.modules["transformers"] = None


def main(folder, compute_type, threads, batch, audio):
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    model = WhisperModel(folder, "cpu", compute_type=compute_type, cpu_threads=int(threads))
    settings = {
        "language": "en",
        "beam_size": 1,
        "temperature": 0,
        "without_timestamps": True,
        "condition_on_previous_text": False,
    }
    if int(batch) > 1:
        model, settings["batch_size"] = BatchedInferencePipeline(model), int(batch)
    for segment in model.transcribe(audio, **settings)[0]:
        print(segment.text)


if __name__ == "__main__":
    main(*sys.argv[1:])
