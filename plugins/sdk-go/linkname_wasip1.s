// This file lets memory_wasip1.go declare sbrk without a body.
