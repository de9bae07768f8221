(** * Step 7: a double-double score is within its error bound *)

From Flocq Require Import Mult_error.
From KNN.floats Require Export ErrorFree Scores.

(** A high part, a low part, and the size of what they leave out. *)
Definition sums : Type := R * R * R.

(** ** The engine's code, with each rounding written out *)

Definition exact_gap (x q : R) : R * R :=
  let (gap, rest) := two_sum x (fl (0 - q)) in
  (Rabs gap, if Rlt_dec gap 0 then fl (0 - rest) else rest).

Definition double_double_term (m : metric) (gap rest error : R) : sums :=
  match m with
  | Euclidean =>
      let square := fl (gap * gap) in
      let cross := fl (rest * fl (fl (gap + gap) + rest)) in
      let (low, lost) := two_sum (fl (gap * gap + fl (0 - square))) cross in
      (square, low, fl (fl (error + Rabs lost) + fl (Rabs cross * CROSS_TERM_ERROR)))
  | Manhattan | Chebyshev => (gap, rest, error)
  | Hamming => (term Hamming gap, 0, error)
  end.

Definition add_double_double (o : fold) (high low term term_low error : R) : sums :=
  match o with
  | Sum =>
      let (high, carry) := two_sum high term in
      let (rest, lost) := two_sum term_low carry in
      let (low, also_lost) := two_sum low rest in
      (high, low, fl (error + fl (Rabs lost + Rabs also_lost)))
  | Maximum =>
      if (Rlt_bool high term || Req_bool high term && Rlt_bool low term_low)%bool
      then (term, term_low, error) else (high, low, error)
  end.

Definition add_axis (m : metric) (x q : point) (so_far : sums) (i : nat) : sums :=
  let '(high, low, dropped) := so_far in
  let (gap, rest) := exact_gap (x i) (q i) in
  let '(term, term_low, dropped) := double_double_term m gap rest dropped in
  add_double_double (fold_of m) high low term term_low dropped.

Definition running_sums (m : metric) (axes : list nat) (x q : point) : sums :=
  fold_left (add_axis m x q) axes (0, 0, 0).

(** [_double_doubles]: the [high], [low] and [error_bound] of a candidate. *)
Definition double_double_score (m : metric) (axes : list nat) (x q : point) : sums :=
  let '(high, low, dropped) := running_sums m axes x q in
  (two_sum high low, fl (dropped + dropped)).

(** [high] is [high + low] rounded, and [s] is well within [error_bound] of that sum. *)
Definition Estimates (s : R) (estimate : sums) : Prop :=
  let '(high, low, error_bound) := estimate in
  Holds Double low /\ Holds Double error_bound /\ high = fl (high + low) /\
  Rabs (s - (high + low)) <= 3 / 4 * error_bound.

(** ** A running total of errors, which is itself rounded *)

(** [total] is at least the size of [error], but for [n] roundings. *)
Definition Covers (n error total : R) : Prop :=
  Holds Double total /\ 0 <= total /\ 0 <= n /\ (1 - n * ROUNDOFF) * Rabs error <= total.

Lemma covers_abs n x : Holds Double x -> 0 <= n -> Covers n x (Rabs x).
Proof. intros. pose proof (Rabs_pos x). repeat split; auto with floats. constants. nra. Qed.

Lemma covers_weaken n k a b total : Covers n a total -> n <= k -> a = b -> Covers k b total.
Proof. intros (? & ? & ? & ?) ? <-. pose proof (Rabs_pos a). repeat split; try easy; constants; nra. Qed.

Lemma covers_plus n a b s t : Covers n a s -> Covers n b t -> Covers (n + 1) (a + b) (fl (s + t)).
Proof.
  intros (? & ? & ? & ?) (? & ? & _ & ?).
  destruct (close_rnd Double (s + t)) as (_ & ? & ? & _); [auto with floats | lra |].
  repeat split; [auto with floats | easy | lra |]. rewrite Rmult_plus_distr_r, Rmult_1_l.
  pose proof (Rabs_triang a b). pose proof (Rabs_pos (a + b)).
  apply shrink_twice with (s + t); try easy; constants; try lra.
  destruct (Rle_dec n (two 53)); numerals; nra.
Qed.

(** ** One axis *)

Lemma exact_gap_is x q : Holds Double x -> Holds Double q ->
  exact_gap x q = (fl (Rabs (x - q)), lost (Rabs (x - q))) /\ Holds Double (lost (Rabs (x - q))).
Proof.
  intros Hx Hq. unfold exact_gap. rewrite Rminus_0_l, rnd_exact, two_sum_exact by auto with floats.
  pose proof (lost_sum_holds x (- q) Hx (holds_opp _ _ Hq)) as Hlost. fold (x - q) in *.
  assert (Herror := rnd_relative Double (x - q) ltac:(auto with floats)).
  set (g := x - q) in *. apply Rabs_le_inv in Herror. destruct (Rlt_dec (fl g) 0).
  - assert (g < 0) by (numerals; by_cases). rewrite !Rabs_left by easy.
    replace (lost (- g)) with (- lost g) by (unfold lost; rewrite rnd_opp; ring).
    rewrite Rminus_0_l, (rnd_opp _ g), (rnd_exact _ (- lost g)); auto with floats.
  - assert (0 <= g) by (numerals; by_cases). now rewrite !Rabs_pos_eq by lra.
Qed.

Lemma holds_doubled x : Holds Double x -> Holds Double (x + x).
Proof. replace (x + x) with (x * two 1) by (simpl; lra). intros. now apply mult_bpow_pos_exact_FLT. Qed.

(** (gap + rest)² = gap² + rest (2 gap + rest), and the last term is rounded twice. *)
Lemma cross_error gap rest : Holds Double gap -> Multiple (-452) gap -> Multiple (-452) rest ->
  let cross := fl (rest * fl (fl (gap + gap) + rest)) in
  Covers 0 (rest * (gap + gap + rest) - cross) (fl (Rabs cross * CROSS_TERM_ERROR)).
Proof.
  intros Hgap Ggap Grest. rewrite (rnd_exact _ (gap + gap)) by now apply holds_doubled.
  set (y := gap + gap + rest). assert (Gy : Multiple (-452) y) by (subst y; auto with floats). intros cross.
  assert (Gcross : Multiple (-904) (rest * fl y)) by now apply (multiple_mult (-452) (-452)), Z.le_refl; auto with floats.
  destruct (close_rnd Double (Rabs cross * CROSS_TERM_ERROR)) as (_ & ? & ? & _).
  { apply (multiple_mult (-904) (-51)); [subst cross; auto with floats | apply multiple_two | easy]. }
  { apply Rmult_le_pos; [apply Rabs_pos | apply bpow_ge_0]. }
  repeat split; auto with floats.
  pose proof (rnd_relative Double y (multiple_finer _ (-1074) _ Gy ltac:(easy))) as Hy.
  apply (Rmult_le_compat_l _ _ _ (Rabs_pos rest)) in Hy.
  rewrite (Rmult_comm (roundoff _)), <- Rmult_assoc, <- !Rabs_mult, Rmult_minus_distr_l in Hy.
  apply near_bounds in Hy.
  pose proof (rnd_relative Double _ (multiple_finer _ (-1074) _ Gcross ltac:(easy))) as Hcross%near_bounds.
  fold cross in Hcross. pose proof (Rabs_pos cross).
  rewrite Rmult_0_l, Rminus_0_r, Rmult_1_l. apply Rabs_le. clearbody y cross. constants. lra.
Qed.

Lemma square_parts gap : Holds Double gap -> Multiple (-452) gap ->
  fl (gap * gap + fl (0 - fl (gap * gap))) = lost (gap * gap) /\ Holds Double (lost (gap * gap)).
Proof.
  intros H G. assert (Holds Double (lost (gap * gap)))
    by now apply lost_product_holds, (multiple_mult _ _ _ _ _ G G).
  rewrite Rminus_0_l, (rnd_exact _ (- _)) by auto with floats. split; [now apply rnd_exact | easy].
Qed.

Lemma term_covered m g n error dropped : 0 <= g -> Multiple (-452) g -> Holds Double (lost g) ->
  Covers n error dropped ->
  let '(high, low, dropped) := double_double_term m (fl g) (lost g) dropped in
  Holds Double high /\ Holds Double low /\ Covers (n + 2) (error + (term m g - (high + low))) dropped.
Proof.
  intros Hg G Hrest H. assert (Hn : 0 <= n) by apply H. destruct m; cbn [double_double_term].
  - destruct (square_parts (fl g)) as [-> Hlow]; auto with floats.
    pose proof (cross_error (fl g) (lost g) (rnd_holds _ _) (multiple_rnd _ _ _ G) (lost_multiple _ _ G)) as Hcross.
    cbv zeta in Hcross. set (cross := fl (lost g * _)) in *. assert (Holds Double cross) by apply rnd_holds.
    rewrite two_sum_exact by easy. do 2 (split; [auto with floats |]).
    eapply covers_weaken; [apply (covers_plus (n + 1)) | lra |].
    + apply covers_plus; [exact H | apply covers_abs; auto with floats].
    + apply (covers_weaken _ _ _ _ _ Hcross); [lra | reflexivity].
    + unfold lost. cbn [term]. ring.
  - do 2 (split; [auto with floats |]). apply (covers_weaken _ _ _ _ _ H); unfold lost; cbn [term]; by_cases.
  - do 2 (split; [auto with floats |]). apply (covers_weaken _ _ _ _ _ H); unfold lost; cbn [term]; by_cases.
  - split; [cbn [term]; destruct Req_EM_T; [apply holds_0 | now apply (holds_two Double 0)] |].
    split; [apply holds_0 |]. apply (covers_weaken _ _ _ _ _ H); [lra |].
    destruct (term_close Double Hamming g) as (_ & _ & ? & ?); [now apply (multiple_finer _ _ _ G) |].
    cbn [term] in *. do 2 destruct Req_EM_T; numerals; lra.
Qed.

Lemma addition_covered high low term term_low n s dropped :
  Holds Double high -> Holds Double low -> Holds Double term -> Holds Double term_low -> 1 <= n ->
  Covers n (s - (high + low + (term + term_low))) dropped ->
  let '(high, low, dropped) := add_double_double Sum high low term term_low dropped in
  Holds Double high /\ Holds Double low /\ Covers (n + 1) (s - (high + low)) dropped.
Proof.
  intros ? ? ? ? Hn Hcovers. cbn [add_double_double]. do 3 rewrite two_sum_exact by auto with floats.
  do 2 (split; [auto with floats |]).
  eapply covers_weaken; [apply covers_plus; [exact Hcovers |] | lra |].
  - eapply covers_weaken; [apply (covers_plus 0); apply covers_abs; auto with floats | lra | reflexivity].
  - unfold lost. ring.
Qed.

Lemma term_abs m g : term m (Rabs g) = term m g.
Proof. apply Rle_antisym; apply term_le; rewrite Rabs_Rabsolu; apply Rle_refl. Qed.

(** ** All the axes *)

Lemma score_snoc m axes i x q :
  score m (axes ++ [i]) x q = join (fold_of m) (term m (x i - q i)) (score m axes x q).
Proof. unfold score. now rewrite <- (total_perm _ _ _ _ (Permutation_cons_append axes i)). Qed.

Lemma sums_covered m axes x q : fold_of m = Sum -> Placed x -> Placed q ->
  let '(high, low, dropped) := running_sums m axes x q in
  Holds Double high /\ Holds Double low /\
  Covers (3 * dim axes) (score m axes x q - (high + low)) dropped.
Proof.
  intros Hm Hx Hq. unfold running_sums. induction axes as [| i axes IH] using rev_ind.
  { cbn. repeat split; auto with floats; by_cases. }
  rewrite fold_left_app, score_snoc, dim_app, dim_cons, dim_nil, Hm. cbn [fold_left join].
  destruct (fold_left _ axes _) as [[high low] dropped], IH as (Hhigh & Hlow & IH). unfold add_axis.
  destruct (exact_gap_is (x i) (q i) (proj1 (Hx i)) (proj1 (Hq i))) as [-> Hrest].
  apply (term_covered m (Rabs (x i - q i))) in IH; auto using placed_gap with floats.
  destruct double_double_term as [[t t_low] dropped'], IH as (Ht & Ht_low & IH). rewrite Hm, term_abs in *.
  replace (3 * (dim axes + _)) with (3 * dim axes + 2 + 1) by ring. pose proof (dim_nonneg axes).
  apply addition_covered; [easy .. | lra |]. apply (covers_weaken _ _ _ _ _ IH); lra.
Qed.

Lemma rounded_lt a b : fl a < fl b -> a < b.
Proof. intros H. apply Rnot_le_lt. intros ?%(rnd_le Double). lra. Qed.

(** Rounding is monotone, so comparing the pairs compares the gaps. *)
Lemma maximum_exact axes x q : Placed x -> Placed q -> let s := score Chebyshev axes x q in
  running_sums Chebyshev axes x q = (fl s, lost s, 0) /\ Holds Double (lost s).
Proof.
  intros Hx Hq. unfold running_sums. induction axes as [| i axes [IH Hlow]] using rev_ind.
  { cbn. unfold lost. rewrite rnd_0, Rminus_0_r. auto with floats. }
  rewrite fold_left_app, score_snoc, IH. cbn [fold_left add_axis].
  destruct (exact_gap_is (x i) (q i) (proj1 (Hx i)) (proj1 (Hq i))) as [-> Hrest].
  cbn [double_double_term fold_of add_double_double join term].
  set (s := score _ axes x q) in *. set (g := Rabs _) in *. clearbody s g. clear IH.
  pose proof (rounded_lt s g). pose proof (rounded_lt g s).
  case Rlt_bool_spec; [| case Req_bool_spec; [case Rlt_bool_spec |]]; cbn; intros;
    (rewrite Rmax_left by (unfold lost in *; lra)) || (rewrite Rmax_right by (unfold lost in *; lra)); easy.
Qed.

(** The true score is within three quarters of [error_bound] of [high + low]. *)
Theorem double_double_sound : forall m axes x q, Few axes -> Placed x -> Placed q ->
  Estimates (score m axes x q) (double_double_score m axes x q).
Proof.
  (* Each piece that the pair leaves out goes into [dropped], and doubling covers its rounding. *)
  intros * Hdim Hx Hq. unfold double_double_score.
  assert (H : let '(high, low, dropped) := running_sums m axes x q in
    Holds Double high /\ Holds Double low /\ Covers (3 * dim axes) (score m axes x q - (high + low)) dropped).
  { destruct m; try now apply sums_covered. destruct (maximum_exact axes x q Hx Hq) as [-> ?].
    pose proof (dim_nonneg axes). repeat split; auto with floats; [lra |].
    replace (_ - (_ + _)) with 0 by (unfold lost; ring). rewrite Rabs_R0. lra. }
  destruct running_sums as [[high low] dropped], H as (? & ? & ? & ? & _ & ?).
  rewrite two_sum_exact by easy. unfold Estimates.
  replace (fl (high + low) + lost (high + low)) with (high + low) by (unfold lost; ring).
  repeat split; auto with floats. rewrite rnd_exact by now apply holds_doubled.
  pose proof (Rabs_pos (score m axes x q - (high + low))). constants. nra.
Qed.
