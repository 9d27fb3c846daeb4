package etcd_test

import (
	"context"
	"log"
	"os"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/spillway-go/spillway"
	"github.com/spillway-go/spillway/datasource/etcd"
)

// Each key under the prefix is a document. With the cache file, the program can start while etcd
// is down.
func ExampleNewPrefix() {
	client, err := clientv3.New(clientv3.Config{Endpoints: []string{"localhost:2379"}})
	if err != nil {
		log.Fatal(err)
	}
	source := etcd.NewPrefix(client, "/spillway/shop", etcd.WithCacheFile("/var/cache/shop/rules.json"))

	guard := spillway.New()
	if err := guard.Watch(context.Background(), source); err != nil {
		log.Fatal(err)
	}

	// Serve calls here. At the end, close the Guard before the client that it uses.
	guard.Close()
	if err := client.Close(); err != nil {
		log.Print(err)
	}
}

// A client with a password logs in as it is made, so the source makes the client when etcd is up.
func ExampleWithClientFunc() {
	newClient := func(ctx context.Context) (*clientv3.Client, error) {
		return clientv3.New(clientv3.Config{
			Context:     ctx,
			Endpoints:   []string{"localhost:2379"},
			Username:    "shop",
			Password:    os.Getenv("ETCD_PASSWORD"),
			DialTimeout: 5 * time.Second,
		})
	}
	source := etcd.New(nil, "/spillway/shop.yaml",
		etcd.WithClientFunc(newClient), etcd.WithCacheFile("/var/cache/shop/rules.json"))

	guard := spillway.New()
	if err := guard.Watch(context.Background(), source); err != nil {
		log.Fatal(err)
	}
	defer guard.Close()
}
