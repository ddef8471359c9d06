import { useChat } from '@ai-sdk/react';
import { convertFileListToFileUIParts } from 'ai';
import { useRef, useState, type FormEvent } from 'react';
import { createRoot } from 'react-dom/client';
import { Part } from './Part';
import { catchUp, chat, loaded, steer, stop, type Message } from './troupe';

/** A refusal is a JSON document, whose detail is for people. */
const describe = ({ message }: Error): string => (message.startsWith('{') ? JSON.parse(message).detail : message);

function Support() {
  const { messages, status, error, sendMessage, regenerate } = useChat({ chat, resume: loaded.resume });
  const [text, setText] = useState('');
  const [editing, setEditing] = useState<Message>();
  const [refusal, setRefusal] = useState<Error>();
  const files = useRef<HTMLInputElement>(null);
  const busy = status === 'submitted' || status === 'streaming';
  const ready = status === 'ready';
  const failed = messages.at(-1)?.metadata?.reason !== undefined;
  const unsent = messages.at(-1)?.role === 'user';

  function edit(message?: Message) {
    setEditing(message);
    setText(message?.parts.map((part) => (part.type === 'text' ? part.text : '')).join('') ?? '');
  }

  async function submit(event: FormEvent) {
    event.preventDefault();
    const parts: Message['parts'] = [...(editing?.parts.filter(({ type }) => type === 'file') ?? []), ...(await convertFileListToFileUIParts(files.current!.files!))];
    if (text.trim()) parts.push({ type: 'text', text });
    if (parts.length === 0) return;
    try {
      setRefusal(undefined);
      if (busy) await steer(parts);
      else void sendMessage({ parts, messageId: editing?.id });
      edit(undefined);
      files.current!.value = '';
    } catch (refused) {
      setRefusal(refused as Error);
    }
  }

  return (
    <>
      <header>
        <h1>Support</h1>
        <a href="/">New chat</a>
      </header>
      <main>
        <div role="log">
          {messages.length === 0 && <p className="note">Ask about your orders, or for a refund.</p>}
          {messages.map((message) => (
            <article key={message.id} className={message.role}>
              {message.parts.map((part, i) => <Part key={i} part={part} ready={ready} />)}
              {!busy && message.role === 'user' && <button className="quiet" onClick={() => edit(message)}>Edit</button>}
              {ready && message === messages.at(-1) && <button className="quiet" onClick={() => regenerate()}>Answer again</button>}
            </article>
          ))}
          {error && (failed || unsent) && (
            <p role="alert">
              Sorry: {describe(error)}. <button onClick={() => regenerate()}>Try again</button> {unsent && <button onClick={catchUp}>Drop it</button>}
            </p>
          )}
          {error && !failed && !unsent && <p className="note">{error instanceof TypeError ? 'Reconnecting…' : describe(error)}</p>}
          {refusal && <p role="alert">{describe(refusal)}</p>}
        </div>
      </main>
      <form onSubmit={submit}>
        <input aria-label="Message" placeholder={busy ? 'Add to your message…' : 'Write a message…'} value={text} onChange={(event) => setText(event.target.value)} autoFocus />
        {busy && <button type="button" onClick={stop}>Stop</button>}
        {editing && <button type="button" onClick={() => edit(undefined)}>Cancel</button>}
        <button className="primary">{editing ? 'Replace' : 'Send'}</button>
        <input aria-label="Attach files" type="file" multiple ref={files} />
      </form>
    </>
  );
}

createRoot(document.getElementById('root')!).render(<Support />);
