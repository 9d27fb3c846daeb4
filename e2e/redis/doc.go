// Package redis tests cluster rules against real servers. It runs the program that
// $REDIS_SERVER names, or else redis-server.
package redis
