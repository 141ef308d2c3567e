export const improve = () => [];
