import type { FileUIPart } from 'ai';
import { useEffect, useState } from 'react';
import { chat, troupeFetch, type Message, type Order } from './troupe';

export function Part({ part, ready }: { part: Message['parts'][number]; ready?: boolean }) {
  switch (part.type) {
    case 'text':
      return <p className="text">{part.text}</p>;
    case 'file':
      return <Attachment file={part} />;
    case 'steering-message':
      return <div className="user">{part.parts.map((inner, i) => <Part key={i} part={inner} />)}</div>;
    case 'tool-shop__orders':
      return <div className="card">{part.output ? <Orders orders={part.output} /> : (part.errorText ?? 'Looking up your orders…')}</div>;
    case 'tool-shop__refund':
      if (part.state !== 'approval-requested') {
        const progress = part.state === 'output-denied' ? `You kept order ${part.input.order}.` : 'Refund…';
        return <div className="card">{part.output ? <Orders orders={[part.output]} /> : (part.errorText ?? progress)}</div>;
      }
      return (
        <div className="card">
          <span>Refund order {part.input.order}?</span>
          <button className="primary" disabled={!ready} onClick={() => chat.addToolApprovalResponse({ id: part.approval.id, approved: true })}>Refund it</button>
          <button disabled={!ready} onClick={() => chat.addToolApprovalResponse({ id: part.approval.id, approved: false })}>Keep it</button>
        </div>
      );
    default:
      return null;
  }
}

function Orders({ orders }: { orders: Order[] }) {
  return (
    <table>
      <tbody>
        {orders.map(({ id, item, price, status }) => <tr key={id}><th>{id}</th><td>{item}</td><td>{price}</td><td>{status}</td></tr>)}
      </tbody>
    </table>
  );
}

/** A file from the history has a path at Troupe, which takes the token that an img can't send. */
function Attachment({ file }: { file: FileUIPart }) {
  const [source, setSource] = useState<string>();
  useEffect(() => {
    if (!file.mediaType.startsWith('image/')) return;
    const fetched = file.url.startsWith('data:') ? fetch(file.url) : troupeFetch(file.url);
    const address = fetched.then((response) => response.blob()).then(URL.createObjectURL);
    void address.then(setSource);
    return () => void address.then(URL.revokeObjectURL);
  }, [file.url, file.mediaType]);
  return source ? <img src={source} alt={file.filename} /> : <p className="card">{file.filename}</p>;
}
