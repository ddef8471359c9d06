package cluster

import (
	"context"
	"sync/atomic"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"google.golang.org/grpc"
)

// seamlessWatch makes an etcd client's first watch begin where its list ended.
// Proto.Actor's provider lists the members and then watches from whenever the
// watch happens to open, so nodes that start together can miss each other for good.
func seamlessWatch() []grpc.DialOption {
	next := new(atomic.Int64)
	list := func(ctx context.Context, method string, request, reply any, conn *grpc.ClientConn, invoke grpc.UnaryInvoker, options ...grpc.CallOption) error {
		err := invoke(ctx, method, request, reply, conn, options...)
		if listed, ok := reply.(*etcdserverpb.RangeResponse); ok && err == nil {
			next.Store(listed.Header.Revision + 1)
		}
		return err
	}
	watch := func(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, open grpc.Streamer, options ...grpc.CallOption) (grpc.ClientStream, error) {
		stream, err := open(ctx, desc, conn, method, options...)
		return watchStream{stream, next}, err
	}
	return []grpc.DialOption{grpc.WithChainUnaryInterceptor(list), grpc.WithChainStreamInterceptor(watch)}
}

type watchStream struct {
	grpc.ClientStream
	next *atomic.Int64
}

func (s watchStream) SendMsg(message any) error {
	if request, ok := message.(*etcdserverpb.WatchRequest); ok {
		if create := request.GetCreateRequest(); create != nil && create.StartRevision == 0 {
			create.StartRevision = s.next.Swap(0)
		}
	}
	return s.ClientStream.SendMsg(message)
}
