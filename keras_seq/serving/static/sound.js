// Records, decodes, plays and encodes sound. All of it goes through Web Audio, since the page's
// security policy refuses the blob: address that an <audio> element would need.

const MOST_BYTES = 3_700_000; // what a request has room for, once it is in base64
const MOST_FILE = 200_000_000; // bytes that the page will decode
const MARGIN = 0.05; // seconds kept at either end of what was said

let speaker, playing;

export function fits(file) {
  return file.size <= MOST_BYTES;
}

export async function base64(file) {
  if (!fits(file)) throw new Error("This sound is too long to send. Cut it into parts.");
  const reader = new FileReader();
  await new Promise((onload, onerror) => Object.assign(reader, { onload, onerror }).readAsDataURL(file));
  return reader.result.split(",")[1] ?? "";
}

/** An AudioBuffer of one channel, from any format that the browser knows. */
export async function decoded(file, rate) {
  const name = file.name ?? "The recording";
  if (file.size > MOST_FILE) throw new Error(`${name} is too large. Cut it into parts.`);
  const sampleRate = Math.min(Math.max(rate, 8000), 96_000); // what every browser takes
  const buffer = await new OfflineAudioContext(1, 1, sampleRate).decodeAudioData(await file.arrayBuffer()).catch(() => {
    throw new Error(`${name} holds no sound that this browser can read.`);
  });
  const mixed = new Float32Array(buffer.length);
  for (let channel = 0; channel < buffer.numberOfChannels; channel++) {
    buffer.getChannelData(channel).forEach((value, index) => (mixed[index] += value / buffer.numberOfChannels));
  }
  return bufferOf(mixed, sampleRate);
}

function bufferOf(samples, sampleRate) {
  const buffer = new AudioBuffer({ length: samples.length, sampleRate });
  buffer.copyToChannel(samples, 0);
  return buffer;
}

/** The greatest size in each run of `step` samples. */
export function peaks(samples, step) {
  const found = [];
  for (let start = 0; start < samples.length; start += step) {
    found.push(samples.subarray(start, start + step).reduce((peak, value) => Math.max(peak, Math.abs(value)), 0));
  }
  return found;
}

/** Without the quiet at either end. */
export function trimmed(buffer) {
  const [samples, step] = [buffer.getChannelData(0), Math.round(buffer.sampleRate / 100)];
  const rising = (values) => values.toSorted((a, b) => a - b);
  // A running median, so that the click on a button is not taken for speech.
  const levels = peaks(samples, step).map((_, index, all) => rising(all.slice(Math.max(0, index - 3), index + 4)).at(-4) ?? 0);
  const sorted = rising(levels);
  const [noise, top] = [sorted[Math.floor(sorted.length / 10)], sorted.at(-1)];
  const loud = (level) => level >= Math.min(Math.max(3 * noise, top / 100), top / 5);
  const margin = Math.round(MARGIN * buffer.sampleRate);
  const start = Math.max(0, levels.findIndex(loud) * step - margin);
  return bufferOf(samples.subarray(start, (levels.findLastIndex(loud) + 1) * step + margin), buffer.sampleRate);
}

/** A file of 16-bit samples. */
export function wav(buffer) {
  const samples = buffer.getChannelData(0);
  const bytes = new DataView(new ArrayBuffer(44 + 2 * samples.length));
  const fields = ["RIFF", bytes.byteLength - 8, "WAVE", "fmt ", 16];
  fields.push(1 | (1 << 16), buffer.sampleRate, 2 * buffer.sampleRate); // PCM, one channel
  fields.push(2 | (16 << 16), "data", 2 * samples.length); // 2 bytes a frame, 16 bits a sample
  fields.forEach((field, index) => {
    if (typeof field === "number") bytes.setUint32(4 * index, field, true);
    else [...field].forEach((letter, place) => bytes.setUint8(4 * index + place, letter.charCodeAt(0)));
  });
  samples.forEach((value, index) => {
    bytes.setInt16(44 + 2 * index, Math.max(-32768, Math.min(32767, Math.round(32768 * value))), true);
  });
  return new Blob([bytes], { type: "audio/wav" });
}

/** Resolves when the sound has ended or been stopped. */
export function play(buffer) {
  speaker ??= new AudioContext();
  stopPlaying();
  playing = new AudioBufferSourceNode(speaker, { buffer });
  playing.connect(speaker.destination);
  playing.start();
  return new Promise((resolve) => (playing.onended = resolve));
}

export function stopPlaying() {
  playing?.stop();
  playing?.onended(); // at once, even if the speaker is suspended
}

/** `{stop, file}`, where `file` is a promise. `onsamples` gets the latest moment on each repaint. */
export async function record(mostSeconds, onsamples) {
  if (!navigator.mediaDevices) {
    throw new Error("A browser gives the microphone only to localhost or over HTTPS. Choose a file instead.");
  }
  // A call's filters make speech unlike the recordings that a model has learnt from.
  const audio = { echoCancellation: false, noiseSuppression: false, autoGainControl: false };
  const stream = await navigator.mediaDevices.getUserMedia({ audio }).catch((error) => {
    throw new Error(`The microphone cannot be used: ${error.message}. Allow it, or choose a file.`);
  });
  const mimeType = ["audio/webm;codecs=pcm"].find((type) => MediaRecorder.isTypeSupported(type));
  const recorder = new MediaRecorder(stream, { mimeType, audioBitsPerSecond: 128_000 });
  const context = new AudioContext();
  const analyser = new AnalyserNode(context, { fftSize: 32768 });
  context.createMediaStreamSource(stream).connect(analyser);

  const latest = new Float32Array(analyser.fftSize);
  function repaint() {
    if (recorder.state !== "recording") return;
    analyser.getFloatTimeDomainData(latest);
    onsamples(latest);
    requestAnimationFrame(repaint);
  }

  const stop = () => recorder.stop();
  const timer = setTimeout(stop, 1000 * mostSeconds);
  const file = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data))).finally(() => {
    clearTimeout(timer);
    for (const track of stream.getTracks()) track.stop();
    context.close();
  });
  stopPlaying();
  recorder.start();
  repaint();
  return { stop, file };
}
