package cluster

import (
	"context"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"troupe/internal/refusal"
	"troupe/internal/routing"
	"troupe/messages"
)

// serve answers the calls of other nodes, whom TLS has authenticated.
func (n *Node) serve(_ any, stream grpc.ServerStream) error {
	switch method, _ := grpc.MethodFromServerStream(stream); method {
	case callAsk:
		return receive(stream, n.serveAsk)
	case callSubscribe:
		return receive(stream, n.serveSubscribe)
	case callWatch:
		return receive(stream, n.serveWatch)
	case callNotify:
		return receive(stream, n.serveNotify)
	default:
		return status.Errorf(codes.Unimplemented, "this node does not know the call %s", method)
	}
}

func receive[T any](stream grpc.ServerStream, handle func(grpc.ServerStream, *T) error) error {
	var request T
	if err := stream.RecvMsg(&request); err != nil {
		return err
	}
	return handle(stream, &request)
}

func (n *Node) serveAsk(stream grpc.ServerStream, request *ask) error {
	envelope, err := request.envelope()
	if err != nil {
		return err
	}
	if !n.Owns(request.Key) {
		return stream.SendMsg(messages.Reply{Refusal: errMoved, Untaken: true})
	}
	wanted, withdraw := context.WithCancel(stream.Context())
	go func() {
		_ = stream.RecvMsg(&struct{}{})
		withdraw()
	}()
	reply := n.local.Ask(wanted, request.Key, envelope)
	if reply.Value != nil {
		reply.JSON, err = messages.Marshal(reply.Value)
		if err != nil {
			return err
		}
	}
	err = stream.SendMsg(reply)
	if holdsReservation(envelope, reply) {
		<-wanted.Done()
		n.local.Withdraw(request.Key, request.Ticket)
	}
	return err
}

func (n *Node) serveSubscribe(stream grpc.ServerStream, request *routing.SubscribeRequest) error {
	subscription, err := n.local.Subscribe(stream.Context(), *request)
	if err != nil {
		return stream.SendMsg(page[messages.Record]{Refusal: refusal.For(err, request.Key.ID, &n.log)})
	}
	defer subscription.Close()
	return sendPages(n, stream, request.Key, subscription.Next)
}

func (n *Node) serveWatch(stream grpc.ServerStream, tenant *string) error {
	feed, err := n.local.Watch(*tenant)
	if err != nil {
		return stream.SendMsg(page[messages.Change]{Refusal: refusal.For(err, "", &n.log)})
	}
	defer feed.Close()
	return sendPages(n, stream, messages.Key{}, feed.Next)
}

func sendPages[T any](n *Node, stream grpc.ServerStream, key messages.Key, next func(context.Context) ([]T, error)) error {
	for p := (page[T]{}); ; {
		if err := stream.SendMsg(p); err != nil || p.Refusal != nil {
			return err
		}
		var err error
		p.Items, err = next(stream.Context())
		if err != nil {
			p.Refusal = refusal.For(err, key.ID, &n.log)
		}
	}
}

func (n *Node) serveNotify(_ grpc.ServerStream, what *notice) error {
	if what.Record == nil {
		n.local.Deleted(what.Tenant, what.IDs)
		return nil
	}
	for _, id := range what.IDs {
		n.local.Publish(messages.Key{Tenant: what.Tenant, ID: id}, *what.Record)
	}
	return nil
}
