package machine

import "os"

func thisMachine() machine { return newLinux(os.DirFS("/")) }
