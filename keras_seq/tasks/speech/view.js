// Speak, or choose a file, and see the best readings.

const COLUMNS = 400; // of the waveform's picture

export default function view({ mode, labels, sample_rate: rate, most_seconds: mostSeconds }, kit) {
  const { button, card, element, knownLabels, post, readingsOf, Results, sound } = kit;
  const results = new Results("The readings appear here.");
  const wave = element("canvas", { className: "wave", width: 2 * COLUMNS, height: 240, ariaHidden: "true" });
  const note = element("p", { className: "muted", role: "status" }, `Up to ${mostSeconds} seconds.`);
  const chooser = element("input", { type: "file", accept: "audio/*,.wav,.flac", hidden: true });
  const record = button("Record", () => (finish ? finish() : listen()));
  const choose = button("Choose a file", () => chooser.click());
  const play = button("Play", () => (play.textContent === "Play" ? playBack() : sound.stopPlaying()));
  let heard = null; // the AudioBuffer that is shown
  let finish = null; // ends the recording, while there is one

  async function playBack() {
    play.textContent = "Stop";
    await sound.play(heard);
    play.textContent = "Play";
  }

  function display(buffer, words) {
    sound.stopPlaying();
    heard = buffer;
    play.ariaDisabled = !buffer;
    note.textContent = buffer ? `${words}, ${buffer.duration.toFixed(1)} s` : words;
    draw(buffer?.getChannelData(0) ?? new Float32Array());
  }

  /** Each column's peak, with the loudest at full height unless `scale` is given. */
  function draw(samples, scale) {
    const peaks = sound.peaks(samples, Math.ceil(samples.length / COLUMNS));
    const [pen, middle] = [wave.getContext("2d"), wave.height / 2];
    const height = (0.9 * middle) / (scale ?? Math.max(1e-3, ...peaks));
    const step = wave.width / peaks.length;
    pen.reset();
    pen.fillStyle = getComputedStyle(wave).color;
    peaks.forEach((peak, x) => pen.fillRect(x * step, middle - peak * height - 1, step, 2 * peak * height + 2));
  }

  async function read(file, show, signal) {
    const { readings } = await post("read", { audio: await sound.base64(file) }, signal);
    show(...readingsOf(readings, mode));
  }

  function listen() {
    results.update(async (show, signal) => {
      record.ariaDisabled = choose.ariaDisabled = true;
      display(null, "Waiting for the microphone");
      let buffer;
      try {
        const recording = await sound.record(mostSeconds - 1, (samples) => draw(samples, 0.5));
        finish = recording.stop;
        Object.assign(record, { textContent: "Stop", ariaDisabled: false });
        display(null, "Listening");
        show();
        buffer = await sound.decoded(await recording.file, rate);
      } finally {
        finish = null;
        Object.assign(record, { textContent: "Record", ariaDisabled: false });
        choose.ariaDisabled = false;
        display(null, "Nothing was recorded.");
      }
      // The wait between a click and the first word is no part of what was said.
      display(sound.trimmed(buffer), "The recording");
      // A new piece of work, so that trying again sends this recording and does not make another.
      results.update((show, signal) => read(sound.wav(heard), show, signal));
    });
  }

  chooser.onchange = () => {
    const [file] = chooser.files;
    chooser.value = ""; // so that the same file can be chosen again
    if (!file) return;
    results.update(async (show, signal) => {
      display(null, file.name);
      show();
      // Sent as it is, a file gets the answer that `keras-seq predict` gives.
      const asItIs = sound.fits(file) && /\.(wav|flac)$/i.test(file.name);
      const buffer = await sound.decoded(file, rate).catch((error) => (asItIs ? null : Promise.reject(error)));
      if (signal.aborted) return;
      if (buffer?.duration > mostSeconds) {
        throw new Error(`${file.name} lasts ${Math.ceil(buffer.duration)} seconds, and the limit is ${mostSeconds}.`);
      }
      display(buffer, file.name);
      await read(asItIs ? file : sound.wav(buffer), show, signal);
    });
  };

  play.ariaDisabled = true;
  record.style.minWidth = "5.75rem"; // or the next button would move when it becomes Stop
  const controls = element("div", { className: "row" }, record, choose, play, chooser);
  return [
    card(mode === "text" ? "Say something" : "Say one command", wave, controls, note),
    card("Readings", results.node, knownLabels(labels)),
  ];
}
