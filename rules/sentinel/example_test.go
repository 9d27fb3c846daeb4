package sentinel_test

import (
	"fmt"
	"log"

	"github.com/spillway-go/spillway/rules/sentinel"
)

func ExampleRead() {
	set, notes, err := sentinel.Read(sentinel.Document{
		Name: "flow.json",
		Data: []byte(`[{"resource": "search", "limitApp": "other", "count": 2.5}]`),
	})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(set.Flow[0])
	fmt.Println(notes[0])
	// Output:
	// search: qps 2 per origin when origin
	// flow.json:1:55: rule 1 ("search"): count: is rounded down, as Sentinel admits only whole calls
}
