package servicesim

import "time"

type kind uint8

const (
	workDone kind = iota
	cacheAnswers
	callFails
	clientCalls
)

type event struct {
	at   time.Duration
	kind kind
	call *call
}

// events is a heap, with the earliest first.
type events []event

func (h *events) Len() int           { return len(*h) }
func (h *events) Less(i, j int) bool { return (*h)[i].at < (*h)[j].at }
func (h *events) Swap(i, j int)      { (*h)[i], (*h)[j] = (*h)[j], (*h)[i] }
func (h *events) Push(e any)         { *h = append(*h, e.(event)) }

func (h *events) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
