// Command overload offers a CPU-bound HTTP server three times what it can serve, under each
// kind of protection, and prints a Markdown table. It needs Linux, taskset and two cores: one
// for the server, which is a process of its own, and one for the clients.
package main

import (
	"bufio"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"time"
)

const (
	serverCore, clientCore = "1", "0"
	// Each run starts at half the capacity, so that a rule which learns has seen good times.
	prelude = 2 * time.Second
	// settling is the part of the overload that the second set of figures leaves out.
	settling = 3 * time.Second
)

func main() {
	length := flag.Duration("time", 10*time.Second, "length of each overload")
	factor := flag.Float64("load", 3, "what is offered, as a multiple of the capacity")
	work := flag.Duration("work", 2*time.Millisecond, "processor time that a request takes")
	only := flag.String("only", "", "run only the protections with this in their name")
	serveAs := flag.Int("serve", -1, "be the server, with this protection (internal)")
	rounds := flag.Int("rounds", 0, "hashes that a request takes (internal)")
	flag.Parse()
	if *serveAs >= 0 {
		serve(protections[*serveAs], *rounds)
		return
	}
	if *length <= settling {
		log.Fatalf("-time must be more than %v", settling)
	}

	check(exec.Command("taskset", "-a", "-p", "-c", clientCore, strconv.Itoa(os.Getpid())).Run())
	runtime.GOMAXPROCS(1)
	*rounds = roundsFor(*work)
	var peak float64
	withServer(0, *rounds, func(url string) { peak = capacity(url) })
	// A share well below 100% shows that something else is using the core.
	fmt.Printf("%s. Peak goodput is %.0f/s, whose work is %.0f%% of a core. Offered: %.0f/s for %v. A client waits %v.\n\n",
		runtime.Version(), peak, 100*peak*work.Seconds(), *factor*peak, *length, patience)
	fmt.Printf("| Protection | Goodput | p99 | Timed out | After %v: goodput | p50 | p99 |\n|---|---|---|---|---|---|---|\n", settling)

	for i, p := range protections {
		if !strings.Contains(p.name, *only) {
			continue
		}
		withServer(i, *rounds, func(url string) {
			results := offer(url, phase{peak / 2, prelude}, phase{*factor * peak, *length})
			all, settled := summarize(results, prelude, prelude+*length), summarize(results, prelude+settling, prelude+*length)
			fmt.Printf("| %s | %.0f%% | %s | %.1f%% | %.0f%% | %s | %s |\n", p.name,
				100*all.goodput/peak, all.quantile(0.99), 100*all.timedOut,
				100*settled.goodput/peak, settled.quantile(0.5), settled.quantile(0.99))
		})
	}
}

// withServer runs a server for as long as use does.
func withServer(protection, rounds int, use func(url string)) {
	cmd := exec.Command("taskset", "-c", serverCore, must(os.Executable()), "-serve", strconv.Itoa(protection), "-rounds", strconv.Itoa(rounds))
	cmd.Stderr = os.Stderr
	must(cmd.StdinPipe())
	stdout := must(cmd.StdoutPipe())
	check(cmd.Start())
	use(strings.TrimSpace(must(bufio.NewReader(stdout).ReadString('\n'))))
	check(cmd.Process.Kill())
	_ = cmd.Wait() // it reports the kill
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
